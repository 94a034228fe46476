"""The Run screen: its panes, its replay and the verbs that steer a run."""
