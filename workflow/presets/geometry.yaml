# The second paper's Figure 1 for the ellipses, at its real geometry, on two cores and 8 GB of memory.
# It trains nothing, and estimates the constants from fewer draws and inputs than the paper's 100 and 10,000.
name: geometry
run: [bounds]

experiments:
  bounds:
    datasets:
      ellipses: {size: 128, angles: 30, beams: 183, noise: 0.015, train_size: 16, test_size: 2}
      mnist: null
    architectures:
      contractive: {class: "deqlab.models.contractive:ContractiveCell", radius: 1}
      monotone: {class: "deqlab.models.monotone:MonotoneCell", radius: 1}
      gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: null, radius: 1}
    estimation: {draws: 2, examples: null}
    curves: {n_params: [10000, 1000000, 100000000]}
    n_samples: []
    reconstruction: null
    certificates: {data_free: null, learned: null}
    resources: {train_minutes: 30, memory_mb: 8000}
