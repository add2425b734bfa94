# One question: does a DEQ hold up better under noise than the same layer applied once?
name: question # the report is results/question/report.html
run: [noisy_digits]

experiments:
  noisy_digits:
    title: Noisy digits
    task: {class: "deqlab.tasks.mnist:Mnist", shift: noise} # or a table, arrays or images of your own
    cell: {class: "deqlab.models.dense:DenseCell", width: 64} # the layer that is repeated
    variants: [deq, shallow] # the models; `fixed`, `linear`, `mlp` and `cnn` are built in too
    seeds: [0, 1, 2] # repeats of the training
    train_levels: [0, 0.1] # amounts of noise
    test_levels: [0, 0.1, 0.3, 0.5] # those that training lacks are "shifted"
    train: {lr: 3.0e-3, steps: 200, schedule: cosine}
    hypotheses:
      depth_helps_under_noise: {variant: deq, baseline: shallow, levels: shifted, above: 0}
    # Leave out the first paper's claims and its further measurements, as a task of your own does by default.
    paper_claims: false
    gram: null
    probes: []
