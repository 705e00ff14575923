"""What a campaign runs. `plans.py` lists the plans, and `steering.py` follows them up. The rest have one kind each."""
