compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  bounds:
    architectures:
      contractive: {class: deqlab.models.capped:CappedContractiveCell, norm: 
          null, radius: 100.0, state_norm: 0.9, state_radius: null, width: 128}
      gradient_descent: {class: deqlab.models.capped:CappedGradientDescentCell, 
          norm: null, radius: 100.0, rank: 64, ridge: 0.01, state_norm: 1.0, 
          step: null}
      monotone: {class: deqlab.models.capped:CappedMonotoneCell, margin: 1.0, 
          norm: null, radius: 100.0, state_norm: 1.0, state_radius: null, step: 
          null, width: 128}
    backward: {max_iter: 50, stop: relative, tol: 0.01}
    certificates:
      data_free:
        architecture: contractive
        cell: null
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: pixels
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      data_free_conv:
        architecture: convolutional
        cell: null
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 4}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 30000
        examples_per_draw: 16
        features: pixels
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 1000000000
        train:
          batch_by_level: false
          batch_size: 128
          clip_norm: 1.0
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.1
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 16000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one:
          convolution: {kernel: 8}
        width: 16
      data_free_edges:
        architecture: contractive
        cell: null
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: edges
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned:
        architecture: contractive
        cell: null
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: pixels
        prior: learned
        prior_scale: 0.01
        prior_share: 0.7
        prior_train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.003
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned_conv:
        architecture: convolutional
        cell: null
        convolution: {frequencies: 6, head_frequencies: 6, jitter: 0.12, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 30000
        examples_per_draw: 16
        features: pixels
        prior: learned
        prior_scale: 0.02
        prior_share: 0.5
        prior_train:
          batch_by_level: false
          batch_size: 128
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 100
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 1e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: constant
          segments: 1
          steps: 20
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 32
      learned_edges:
        architecture: contractive
        cell: null
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: edges
        prior: learned
        prior_scale: 0.01
        prior_share: 0.5
        prior_train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.003
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
    ct_controls: true
    curves:
      n_params: [100, 10000, 1000000]
      n_samples: [100, 1000, 10000, 100000, 1000000, 10000000]
    datasets:
      ellipses: {angles: 10, beams: 23, class: deqlab.tasks.ellipses:Ellipses, 
          noise: 0.015, size: 16, test_size: 3000, train_size: 5000}
      mnist: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
          mean: 0.1307, reference_blur: 0.0, shift: blur, source: mnist, std: 
          0.3081, test_share: 0.2, validation_share: 0.0001}
    delta: 0.01
    estimation: {draws: 100, draws_per_job: null, examples: 1000}
    eval_batch_size: 250
    groups:
      figure_1:
        architectures:
          contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
              1.0, state_radius: 0.9, width: 128}
          gradient_descent: {class: 
              deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
              rank: null, ridge: 0.01, step: null}
          monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
              radius: 1.0, state_radius: 1.0, step: null, width: 128}
        backward: null
        datasets:
          ellipses_paper: {angles: 30, beams: 183, class: 
              deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 128, test_size: 
              2, train_size: 64}
        estimation: {draws: 100, draws_per_job: 10, examples: null}
        n_samples: []
        seeds: []
        seeds_so_far: null
        solver: null
        train: null
      figure_2:
        architectures:
          contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
              1.0, state_radius: 0.9, width: 128}
          gradient_descent: {class: 
              deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
              rank: 128, ridge: 0.01, step: null}
          monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
              radius: 1.0, state_radius: 1.0, step: null, width: 128}
        backward: {max_iter: 50, tol: 0.0005}
        datasets:
          mnist_paper: {class: deqlab.tasks.mnist:Mnist, max_test: null, 
              max_train: null, mean: 0.1307, reference_blur: 0.0, shift: blur, 
              source: mnist, std: 0.3081, test_share: 0.2, validation_share: 
              0.0001}
        estimation: {draws: 100, draws_per_job: null, examples: null}
        n_samples: [10, 30, 100, 300, 1000, 3000, 10000, 59990]
        seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 
            513, 514]
        seeds_so_far: null
        solver: null
        train:
          batch_by_level: false
          batch_size: 100
          clip_norm: null
          curriculum: null
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.003
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 800
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
    n_samples: [10, 30, 100, 300, 3000]
    reconstruction:
      radii:
        contractive: [1.0, 100.0]
        gradient_descent: [1.0, 100.0]
        monotone: [1.0, 100.0]
      train:
        batch_by_level: false
        batch_size: 50
        clip_norm: null
        curriculum: null
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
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
        schedule: cosine
        segments: 1
        steps: 800
        test_segments: null
        warmup_steps: 80
        weight_decay: 0.0
    resources: {gpus: auto, memory_mb: 8000, other_minutes: 20, train_minutes: 
        60}
    seeds: [100, 101, 102, 103, 104]
    solver: {at_cap: null, max_iter: 100, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    streamed:
      admm_steps: 35
      architectures:
        convolutional_regulariser: {class: 
            deqlab.models.regulariser:ConvolutionalRegulariserCell, filters: 1, 
            kernel: 2, radius: 0.015, ridge: 0.0001}
      backward: null
      datasets:
        ellipses_streamed: {angles: 10, beams: 23, class: 
            deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 16, test_size: 
            20000, train_size: 2000}
      estimation: {draws: 10, draws_per_job: null, examples: 200}
      n_samples: [1000, 3000, 10000, 30000, 100000, 300000, 1000000, 3000000]
      seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 
          313, 314]
      solver: {at_cap: null, max_iter: 300, memory: 5, method: anderson, mixing: 
          1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 1e-05}
      train:
        batch_by_level: false
        batch_size: 100
        clip_norm: null
        curriculum: null
        decay_after_warmup: true
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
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
        schedule: cosine
        segments: 1
        steps: 100
        test_segments: null
        warmup_steps: 0
        weight_decay: 0.0
      train_size: 1000
    subsamples: 200
    train:
      batch_by_level: false
      batch_size: 50
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.003
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 200
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.0
    untrained:
      architectures:
        contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
            1.0, state_radius: 0.9, width: 128}
        gradient_descent: {class: 
            deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
            rank: null, ridge: 0.01, step: null}
        monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
            radius: 1.0, state_radius: 1.0, step: null, width: 128}
      backward: null
      datasets:
        ellipses_128: {angles: 30, beams: 183, class: 
            deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 128, test_size: 
            2, train_size: 16}
      estimation: {draws: 2, draws_per_job: null, examples: null}
      solver: null
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [bounds]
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
