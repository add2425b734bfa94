# Your own task: make run ARGS="--configfile examples/rings.yaml"
name: rings
run: [rings]

experiments:
  rings:
    task: {class: "examples.rings:Rings"}
    cell: {class: "deqlab.models.dense:DenseCell", width: 32}
    train_levels: [0, 0.1]
    test_levels: [0, 0.1, 0.3, 0.5]
    train: {lr: 1.0e-2, epochs: 30, schedule: cosine}
