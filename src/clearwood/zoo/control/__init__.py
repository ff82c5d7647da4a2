"""What `dqn` plays and learns with."""
