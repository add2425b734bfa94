# A recipe of your own: make run ARGS="--configfile examples/addition.yaml"
name: addition
run: [addition]

variants:
  looped:
    policy: "examples.addition:Halting"
    depth: 4
    # In testing, the policy itself loops until it halts, so it is run once.
    train: {segments: 3, test_segments: 1, ema: 0.99, recipe: "examples.addition:LearnToHalt"}
  gru: {model: {class: "examples.addition:Recurrent"}}

experiments:
  addition:
    title: Binary addition
    task: {class: "examples.addition:Addition"}
    cell: {class: "examples.addition:Looped"}
    variants: [looped, fixed, gru]
    depth: 12 # as many loops as `looped` makes on a batch
    train_levels: [4, 8]
    test_levels: [8, 16, 32]
    train: {optimizer: adamw, lr: 3.0e-3, batch_size: 32, steps: 1500, schedule: cosine, clip_norm: 1}
    hypotheses:
      halting_beats_a_fixed_depth: {variant: looped, baseline: fixed, above: 0}
      halting_beats_a_plain_network: {variant: looped, baseline: gru, above: 0}
