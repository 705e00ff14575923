"""What surrounds the agent: the clock, the transport, faults, tool doubles and the network guard."""
