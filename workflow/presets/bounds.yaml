# The second paper's bound at a size where it says something: four weights, and three million streamed examples.
name: bounds
run: [bounds]

experiments:
  bounds:
    datasets:
      ellipses: {size: 16, angles: 10, beams: 23, train_size: 2000, test_size: 20000} # the study's geometry
      mnist: null
    architectures:
      convolutional_regulariser:
        {class: "deqlab.models.regulariser:ConvolutionalRegulariserCell", filters: 1, kernel: 2, radius: 0.015, ridge: 1.0e-4}
      contractive: null
      monotone: null
      gradient_descent: null
    seeds: [100, 101, 102]
    streamed:
      n_samples: [1000, 3000, 10000, 30000, 100000, 300000, 1000000, 3000000]
      train_size: 1000
      train: {lr: 1.0e-3, batch_size: 100, steps: 100, schedule: cosine}
      admm_steps: 35
    solver: {tol: 1.0e-5, max_iter: 300} # for the `estimated` constants
    estimation: {draws: 10, examples: 200}
    curves: {n_params: [100, 10000]}
    n_samples: []
    reconstruction: null
    certificates: {data_free: null, learned: null}
