"""`deqlab estimate`: rehearse one job of each kind in a scratch folder, and add up what the run still needs."""
