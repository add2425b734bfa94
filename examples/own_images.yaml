# Your own images under another shift, from config alone:
#   .venv/bin/python examples/draw_shapes.py data/shapes
#   make run ARGS="--configfile examples/own_images.yaml"
name: shapes
run: [rotated_shapes]

experiments:
  rotated_shapes:
    title: Rotated shapes
    task: {class: "deqlab.tasks.own_images:OwnImages", source: data/shapes, size: 20, shift: rotation}
    cell: {class: "deqlab.models.dense:DenseCell", width: 32}
    train_levels: [0, 10] # degrees
    test_levels: [0, 10, 20, 30, 45]
    train: {lr: 3.0e-3, batch_size: 50, epochs: 15}
