# Four ways to train the same cell: make run ARGS="--configfile examples/gradients.yaml"
name: gradients
run: [noisy_digits]

variants:
  jfb: {policy: equilibrium, gradient: {method: jacobian_free}}
  phantom: {policy: equilibrium, gradient: {method: phantom, steps: 5, damping: 0.5}}
  truncated: {policy: fixed, gradient: {method: truncated, steps: 5}}

experiments:
  noisy_digits:
    like: blurry_mnist
    title: Noisy digits
    task: {shift: noise}
    variants: [deq, jfb, phantom, truncated] # deq has the implicit gradient
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114] # a primary claim needs 15
    train_levels: [0, 0.1]
    test_levels: [0, 0.1, 0.3, 0.5]
    train: {epochs: 10}
    gram: null
    paper_claims: false
    hypotheses:
      jfb_beats_implicit:
        statement: Under noise, Jacobian-free training is more accurate than training with the implicit gradient.
        variant: jfb
        baseline: deq
        levels: shifted
        above: 0
        primary: true
