# The default run: every experiment, at a size that fits 15 minutes on two cores.
# Overlays change parts of it: snakemake --cores all --configfile workflow/presets/paper.yaml mine.yaml
# docs/reference/config.md lists every key.

name: laptop # results go to <results_dir>/<name>/
results_dir: results
data_dir: data # downloads, shared between runs
run: [blurry_mnist, copy, rewrite, prefix_sums, bounds]

mnist:
  source: bundled # bundled (5,000 digits, offline), download, or a folder of IDX files
lodopab:
  source: download # or a folder; only the paper preset uses it

compute:
  threads: 1 # per job; results repeat exactly only at the same count
  gpus: true # use this machine's GPUs, or ask Slurm for them; false on a cluster without any
  jobs_per_gpu: 1 # jobs that share a GPU at one time
  allow_cpu: false # go on with the CPU when torch cannot use the GPU a job was given
  checkpoint_seconds: 120

cluster: # for --profile slurm; null leaves the choice to Slurm
  account: null
  cpu_partition: null
  gpu_partition: null
  gpu_model: null
  max_minutes: 1440 # the site's time limit; longer training spans several jobs
  pack_minutes: 120 # small jobs share a submission, until together they ask for this long

variants: # ways to repeat and train a cell; add your own here
  deq: {policy: equilibrium}
  fixed: {policy: fixed}
  stochastic: {policy: stochastic}
  shallow: {policy: fixed, depth: 1} # the control: no recurrence at all
  deq_scaled: {policy: equilibrium, label: DEQ with our solver, solver: {ridge_mode: scaled}, backward: {ridge_mode: scaled}}
  linear: {model: {class: "deqlab.models.baselines:Linear"}} # ordinary networks, which repeat no cell
  mlp: {model: {class: "deqlab.models.baselines:MLP"}}
  cnn: {model: {class: "deqlab.models.baselines:CNN"}}

experiments:
  blurry_mnist:
    title: Blurry MNIST
    task: {class: "deqlab.tasks.mnist:Mnist", shift: blur}
    cell: {class: "deqlab.models.dense:DenseCell", width: 90}
    variants: [deq, fixed, stochastic, shallow]
    seeds: [0, 1, 2, 3, 4]
    train_levels: [2, 2.5, 3, 3.5] # the blur's σ, in pixels
    test_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]
    depth: 30 # of the baselines; auto takes the trained DEQ's mean iteration count
    solver: {method: anderson, tol: 1.0e-3, max_iter: 30, stop: residual, ridge_mode: scaled} # `backward` follows it
    train:
      optimizer: adam
      lr: 3.0e-3
      weight_decay: 1.0e-3
      batch_size: 200
      epochs: 24
      schedule: step
      decay_every_epochs: 18
    eval_batch_size: 500
    gram: {levels: [5, 6, 7, 8], claim_level: 6, spurious_level: 5, test_examples: 400}
    min_accuracy: 0.8 # below this in distribution, the claims are untestable

  copy:
    title: Sequence Copy
    task: # sizes are per level
      {class: "deqlab.tasks.copy:SequenceCopy", train_size: 12000, validation_size: 100, test_size: 200, greedy_size: 20}
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 48, heads: 4, expansion: 2, positions: windows}
    variants: [deq, fixed, stochastic]
    seeds: [0, 1, 2]
    train_levels: [4, 6, 8, 10] # lengths
    test_levels: [4, 6, 8, 10, 15, 20]
    depth: auto
    solver: &sequence_solver {method: anderson, tol: 0.03, max_iter: 32, stop: residual, ridge_mode: scaled}
    backward: &sequence_backward {method: anderson, tol: 0.02, max_iter: 12, stop: relative, ridge_mode: scaled}
    pretrain: # a weight-tied stack, once per seed, that every variant starts from
      depth: 4
      train:
        {optimizer: adamw, lr: 8.0e-3, weight_decay: 1.0e-3, batch_size: 32, steps: 2200,
         schedule: cosine, warmup_steps: 65, penalty: 0.2, clip_norm: 1}
    train: &sequence_training
      optimizer: adamw
      lr: 1.0e-3
      weight_decay: 1.0e-3
      batch_size: 32
      steps: 200
      schedule: cosine
      warmup_steps: 15
      penalty: 0.2 # λ in λ·mean(z²)
      clip_norm: 1
    search: # chosen for each variant on in-distribution validation data
      enabled: false
      grid: {lr: [5.0e-4, 1.0e-3, 2.0e-3]}
    eval_batch_size: 100
    gram: &sequence_gram {train_examples: 600, test_examples: 120}
    min_accuracy: 0.5

  rewrite:
    title: Symbolic Rewrite
    task:
      {class: "deqlab.tasks.rewrite:SymbolicRewrite", length: 4, letters: 6, operators: 3, variables: 2,
       ordered_variables: true, min_pattern: 2, max_pattern: 2,
       train_size: 40000, validation_size: 150, test_size: 200, greedy_size: 20}
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 48, heads: 4, expansion: 2, positions: distance}
    variants: [deq, fixed, stochastic]
    seeds: [0, 1, 2]
    train_levels: [1, 2] # rules
    test_levels: [1, 2, 3, 4]
    depth: auto
    solver: *sequence_solver
    backward: *sequence_backward
    pretrain:
      depth: 5
      train:
        {optimizer: adamw, lr: 4.0e-3, weight_decay: 0.1, batch_size: 32, steps: 4000,
         schedule: cosine, warmup_steps: 200, penalty: 0.2, clip_norm: 1}
    train: {<<: *sequence_training, steps: 300, weight_decay: 0.1}
    eval_batch_size: 100
    gram: *sequence_gram
    min_accuracy: 0.5

  prefix_sums: # the positive control: here more iterations do solve longer inputs
    title: Prefix Sums
    question: Does a DEQ gain anything but more iterations on longer strings?
    task: {class: "deqlab.tasks.prefix_sums:PrefixSums", train_size: 4000, validation_size: 100, test_size: 100}
    cell: {class: "deqlab.models.convolution1d:Convolution1dCell", width: 24}
    variants: [deq, fixed]
    seeds: [0, 1, 2]
    train_levels: [2, 4, 6, 8] # lengths
    test_levels: [8, 16, 32, 64]
    depth: 10
    solver: {method: picard, tol: 1.0e-3, max_iter: 24, stop: relative}
    backward: {method: picard, tol: 1.0e-2, max_iter: 20, stop: relative}
    pretrain:
      depth: 10
      train:
        {optimizer: adamw, lr: 1.0e-2, weight_decay: 1.0e-3, batch_size: 32, steps: 700,
         schedule: cosine, warmup_steps: 35, clip_norm: 1}
    train:
      {optimizer: adamw, lr: 1.0e-3, weight_decay: 1.0e-3, batch_size: 32, steps: 100,
       schedule: cosine, warmup_steps: 5, clip_norm: 1}
    budgets: [1, 2, 4, 8, 16, 32, 64, 128, 256] # iterations allowed at test time
    eval_batch_size: 100
    probes: []
    gram: null

  bounds:
    datasets:
      ellipses: {class: "deqlab.tasks.ellipses:Ellipses", size: 12, angles: 8, beams: 17, train_size: 2000, test_size: 1000}
      mnist: {class: "deqlab.tasks.mnist:Mnist"}
    architectures: # each weight block has a cap on its spectral norm, and lives in a Frobenius ball
      contractive: {class: "deqlab.models.capped:CappedContractiveCell", width: 64, radius: 100}
      monotone: {class: "deqlab.models.capped:CappedMonotoneCell", width: 64, radius: 100}
      gradient_descent: {class: "deqlab.models.capped:CappedGradientDescentCell", rank: 32, radius: 100}
    seeds: [0, 1, 2]
    n_samples: [10, 30, 100, 1000] # a network is trained on each
    delta: 0.01
    solver: {tol: 1.0e-3, max_iter: 100, stop: relative}
    backward: {tol: 1.0e-2, max_iter: 50, stop: relative}
    train: {lr: 3.0e-3, batch_size: 50, steps: 80, schedule: cosine}
    estimation: {draws: 20, examples: 500}
    reconstruction:
      radii: {contractive: [1, 100], monotone: [1, 100], gradient_descent: [1, 100]}
      train: {lr: 2.0e-3, batch_size: 50, steps: 400, schedule: cosine, warmup_steps: 80}
    certificates:
      data_free:
        prior: data_free
        width: 64
        train: {lr: 3.0e-3, batch_size: 250, steps: 600, schedule: cosine}
        draws: 2000
      learned:
        prior: learned
        width: 64
        prior_scale: 0.01
        prior_train: {lr: 3.0e-3, batch_size: 250, steps: 400, schedule: cosine}
        train: {lr: 1.0e-4, batch_size: 250, steps: 100, schedule: cosine}
        draws: 2000
