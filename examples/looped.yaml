name: looped
run: [noisy]
variants:
  looped: {policy: fixed, depth: 8}
  last_step: {policy: fixed, depth: 8, gradient: {method: truncated, steps: 1}}
experiments:
  noisy:
    task: {class: "deqlab.tasks.mnist:Mnist", shift: noise}
    cell: {class: "examples.gated:Gated"} # your own layer
    variants: [looped, last_step, deq]
    train_levels: [0, 0.1]
    test_levels: [0, 0.3, 0.5]
    train: {lr: 3.0e-3, steps: 200}
    paper_claims: false
    gram: null
    hypotheses:
      solving_helps: {variant: deq, baseline: looped, above: 0}
      full_gradient_helps: {variant: looped, baseline: last_step, above: 0}
