# The MNIST experiment of Liang et al. as printed: its cell, solver, optimiser and learning rate, the Gram triangle,
# and plain mean deviations. Nothing was tuned, so there is no search.
#
# What the paper leaves open, and our choice:
# - Its backward tolerance, 4.2e-8 = 2e-10·√(500·90), suggests norms over the whole batch. `deq` stops so, and
#   `deq_per_sample` applies the same tolerances to each sample, which is about 22 times looser. In a pilot at
#   seed 1, which changed no setting, almost none of the solves of `deq` converged within the cap, forward or backward.
# - It gives no number of epochs. We take 55, the last five at its lower rate, and hold out 1,000 digits.
# - It does not say whether the fixed depth's Gram ranges are pooled. Each reading has a primary claim.
# Those claims test a relative difference of the two means, since the means of earlier seeds at blur 6 lay up to seven
# powers of ten apart. A few examples set such a mean, and its interval covers the seeds but not the test digits.
name: paper_mnist
run: [paper_mnist]
mnist: {source: download}

variants:
  deq_per_sample: {policy: equilibrium, label: DEQ that stops per sample, solver: {stop: step}, backward: {stop: step}}

experiments:
  paper_mnist:
    title: Blurry MNIST as printed
    question: Does a DEQ draw blurred digits towards the states of its training data?
    supersedes: [blurry_mnist]
    task: {class: "deqlab.tasks.mnist:Mnist", shift: blur, validation_share: 0.01667}
    cell: {class: "deqlab.models.dense:DenseCell", width: 90}
    variants: [deq, deq_per_sample, fixed, stochastic]
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]
    depth: 30
    solver: &solver
      {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: batch_step, tol: 1.0e-3,
       max_iter: 30, at_cap: last}
    backward: {<<: *solver, tol: 4.2e-8}
    train:
      {optimizer: adam, lr: 1.0e-3, weight_decay: 1.0e-3, batch_size: 500, epochs: 55, schedule: step,
       decay_every_epochs: 50, decay_factor: 0.1}
    eval_batch_size: 500 # as in training, since the tolerance is the batch's
    probes: [long] # four times the iterations, to count them where a solve reaches its cap
    gram: {definition: triangle, levels: [5, 6, 7, 8], claim_level: 6, spurious_level: 5}
    min_accuracy: 0.9
    primary: [mean_ends_lower/deq, mean_ends_lower_by_layer/deq]
    resources: {train_minutes: 15, other_minutes: 15}
