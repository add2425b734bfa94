# A model that was trained elsewhere is evaluated and diagnosed, and never trained:
#   .venv/bin/python examples/torchdeq_model.py data/torchdeq
#   make run ARGS="--configfile examples/torchdeq.yaml"
name: torchdeq
run: [diagnosis]

variants:
  from_torchdeq: {policy: equilibrium, weights: "data/torchdeq/seed{seed}.safetensors"} # the cell's state dict

experiments:
  diagnosis:
    title: A torchdeq model under blur
    task: {class: "deqlab.tasks.mnist:Mnist", shift: blur}
    cell: {class: "examples.torchdeq_model:TanhCell"}
    variants: [from_torchdeq]
    seeds: [0, 1, 2]
    train_levels: [0] # what it was trained on
    test_levels: [0, 1, 2, 3]
    budgets: [1, 2, 4, 8, 16, 32]
    gram: {orders: 3, test_examples: 300}
    paper_claims: false
