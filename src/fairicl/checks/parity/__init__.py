"""Group parity compares the rates that groups get, such as their selection rates."""
