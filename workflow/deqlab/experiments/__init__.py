"""One folder for each kind of experiment. `kinds.py` says what each must give."""
