from h5i_tui.cli import main

main()
