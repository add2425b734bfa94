# One set of models under three corruptions: make run ARGS="--configfile examples/corruptions.yaml"
name: corruptions
run: [corrupted_digits]

experiments:
  corrupted_digits:
    like: blurry_mnist
    title: Corrupted digits
    variants: [deq, fixed]
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114] # a primary claim needs 15
    train_levels: [0] # clean digits
    test_levels: [0, 1, 2]
    train: {epochs: 10}
    shifts: # adding one trains nothing
      noisy: {task: {shift: noise}, levels: [0.2, 0.4, 0.6]}
      turned: {task: {shift: rotation}, levels: [15, 30, 45]}
      faded: {task: {shift: contrast}, levels: [0.5, 0.75, 0.9]}
    gram: null
    paper_claims: false
    hypotheses:
      better_when_noisy: {variant: deq, baseline: fixed, shift: noisy, above: 0}
      better_when_turned: {variant: deq, baseline: fixed, shift: turned, above: 0}
      better_when_faded: {variant: deq, baseline: fixed, shift: faded, above: 0}
    primary: [better_when_noisy, better_when_turned, better_when_faded]
