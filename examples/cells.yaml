# Two cells and an ordinary deep network: make run ARGS="--configfile examples/cells.yaml"
name: cells
run: [two_cells]

variants:
  gated: {policy: equilibrium, cell: {class: "examples.gated:Gated", width: 80}}
  untied: {policy: untied, depth: 4} # its own weights in each layer

experiments:
  two_cells:
    like: blurry_mnist
    title: Two cells on Blurry MNIST
    variants: [deq, gated, untied]
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114] # a primary claim needs 15
    train: {epochs: 12, decay_every_epochs: 9}
    snapshots: 4 # also score each model at four points along its training
    gram: null
    paper_claims: false
    hypotheses:
      gating_helps: {variant: gated, baseline: deq, levels: shifted, above: 0, primary: true}
      tying_helps: {variant: deq, baseline: untied, levels: shifted, above: 0, primary: true}
