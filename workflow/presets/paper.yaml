# The experiments of both papers at their printed settings, for a GPU cluster. "Ours" marks what a paper leaves open.
# Try it first with rehearsal.yaml. The report compares each run with the keys in this file.
name: paper
run: [blurry_mnist, copy, rewrite, bounds]
mnist: {source: download}
lodopab: {source: download}

experiments:
  blurry_mnist:
    variants: [deq, fixed, stochastic]
    task: {class: "deqlab.tasks.mnist:Mnist", shift: blur}
    cell: {class: "deqlab.models.dense:DenseCell", width: 90}
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14] # ours
    primary: [deq_better_ood, mean_ends_lower, mean_ends_lower_by_layer]
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]
    depth: 30
    solver: {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 1.0e-3, max_iter: 30}
    backward: {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 4.2e-8, max_iter: 30}
    train:
      optimizer: adam
      lr: 1.0e-3
      weight_decay: 1.0e-3
      batch_size: 500
      epochs: 100 # ours
      schedule: step
      decay_every_epochs: 50
      decay_factor: 0.1
    probes: &probes [long] # four times the iterations, to count them where a solve reaches its cap
    gram: {test_examples: null, definition: triangle}
    min_accuracy: 0.9
    resources: {train_minutes: 60, other_minutes: 20, memory_mb: 4000}

  copy:
    variants: &compared [deq, fixed]
    primary: [deq_better_ood]
    task: {class: "deqlab.tasks.copy:SequenceCopy", train_size: 250000, validation_size: 500, test_size: 2000, greedy_size: 200} # sizes ours
    cell:
      class: "deqlab.models.transformer:TransformerCell"
      width: 384
      heads: 6
      expansion: 4
      positions: learned
      max_positions: 180
      # Ours: the paper gives the source a random offset, and is silent on the target. With `following`, a small model
      # learnt one shift for each training length, and was at chance between them. `shared` makes copying a lookup by
      # position, and would not need a table of 180. `independent` is the reading that takes a copying algorithm.
      target_positions: independent
    seeds: &five [0, 1, 2, 3, 4] # ours; the 15 that can establish a claim cost three times as much
    train_levels: [10, 20, 30, 40]
    test_levels: [10, 20, 30, 40, 50, 60, 70, 80]
    shifts: {between: {levels: [15, 25, 35]}} # ours; a model that has learnt only the training lengths fails here
    depth: auto
    # The forward tolerance and both caps are ours.
    solver: &solver {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 0.1, max_iter: 50}
    backward: &backward {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 3.0e-8, max_iter: 30}
    train: &train
      optimizer: adamw
      lr: 1.0e-4
      weight_decay: 1.0e-3
      batch_size: 60
      steps: 200000
      schedule: cosine
      warmup_steps: 0
      penalty: 0.2
      clip_norm: null
    pretrain: {depth: 6, train: *train}
    search: &search
      enabled: false
      grid: {lr: [1.0e-4, 1.5e-4, 2.5e-4], weight_decay: [0, 1.0e-3], penalty: [0, 0.1, 0.2, 0.5]}
    eval_batch_size: 60
    probes: *probes
    gram: null
    resources: &resources {train_minutes: 1440, other_minutes: 120, memory_mb: 16000}

  rewrite:
    variants: *compared
    primary: [deq_better_ood]
    task:
      class: "deqlab.tasks.rewrite:SymbolicRewrite"
      letters: 26 # with the operators, 40 symbols
      operators: 14
      variables: 6
      min_pattern: 3
      max_pattern: 5
      # The rest is ours.
      length: 20
      ordered_variables: false
      train_size: 500000
      validation_size: 500
      test_size: 2000
      greedy_size: 200
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 384, heads: 6, expansion: 4, positions: learned, max_positions: 160}
    seeds: *five
    train_levels: [1, 2, 3, 4]
    test_levels: [1, 2, 3, 4, 5, 6, 7, 8]
    depth: auto
    solver: *solver
    backward: *backward
    train: *train
    pretrain: {depth: 2, train: {<<: *train, steps: 20000}}
    search: *search
    eval_batch_size: 60
    probes: *probes
    gram: null
    resources: *resources

  bounds:
    # Figure 2: the bound and the gaps on MNIST.
    datasets:
      mnist: {validation_share: 1.0e-4} # nothing here uses that split
      ellipses: null
    architectures: &architectures # normalised as in the paper, without spectral caps; the widths on MNIST are ours
      contractive: {class: "deqlab.models.contractive:ContractiveCell", width: 128, radius: 1}
      monotone: {class: "deqlab.models.monotone:MonotoneCell", width: 128, radius: 1}
      gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: null, radius: 1}
    estimation: &estimation {draws: 100, examples: null}
    # Figure 1: the bound alone, for CT networks with random weights.
    untrained:
      datasets: # The paper gives only the totals, 11,000 and 22,000. The splits and the noise are our guesses.
        ellipses: {class: "deqlab.tasks.ellipses:Ellipses", size: 128, angles: 30, beams: 183, noise: 0.015, train_size: 10000, test_size: 1000}
        lodopab: {class: "deqlab.tasks.lodopab:Lodopab", size: 128, angles: 30, beams: 183, noise: 0.015, train_size: 20000, test_size: 2000}
      architectures: *architectures
      estimation: *estimation
    # The rest is ours.
    seeds: *five
    delta: 0.01
    n_samples: [10, 30, 100, 300, 1000, 3000, 10000]
    train: {lr: 1.0e-3, batch_size: 100, steps: 2000}
    curves: {n_params: [10000, 1000000, 100000000]}
    reconstruction: null
    certificates: {data_free: null, learned: null}
    resources: {train_minutes: 480, other_minutes: 60, memory_mb: 12000}
