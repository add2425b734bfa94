compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  paper_mnist:
    backward: {at_cap: last, max_iter: 30, memory: 5, method: anderson, mixing: 
        1, ridge: 0.0001, ridge_mode: absolute, stop: batch_step, tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
    damping: 1.0
    depth: 30
    eval_batch_size: 500
    gradient: null
    gram:
      both_definitions: false
      claim_level: 6.0
      definition: triangle
      levels: [5.0, 6.0, 7.0, 8.0]
      orders: 10
      spurious_level: 5.0
      test_examples: null
      train_examples: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.9
    paper_claims: true
    pictures: null
    precision: float32
    pretrain: null
    primary: [mean_ends_lower/deq, mean_ends_lower_by_layer/deq]
    probes: [long]
    question: Does a DEQ draw blurred digits towards the states of its training 
      data?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 15, train_minutes: 
        15}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: last, max_iter: 30, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: absolute, stop: batch_step, tol: 0.001}
    start: initial
    supersedes: [blurry_mnist]
    task: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.01667}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Blurry MNIST as printed
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 55
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [deq, deq_per_sample, fixed, stochastic]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [paper_mnist]
variants:
  deq:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  deq_per_sample:
    backward: {stop: step}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: DEQ that stops per sample
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {stop: step}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  fixed:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  stochastic:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: stochastic
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
