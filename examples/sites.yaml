# A table with named sites, and no code: make run ARGS="--configfile examples/sites.yaml"
# The rows of sites.csv are made up. Its sensors read higher in Lima, and are noisier in Pune.
name: sites
run: [sites]

experiments:
  sites:
    title: Sensor faults by site
    task: {class: "deqlab.tasks.table:Table", source: examples/sites.csv, target: label, domain: site}
    cell: {class: "deqlab.models.dense:DenseCell", width: 16}
    variants: [deq, shallow]
    seeds: [0, 1, 2, 3, 4]
    train_levels: [oslo]
    test_levels: [oslo, lima, pune]
    train: {lr: 1.0e-2, batch_size: 50, steps: 200, schedule: cosine}
    hypotheses:
      recurrence_helps_in_lima: {variant: deq, baseline: shallow, levels: [lima], above: 0}
