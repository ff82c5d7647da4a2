"""What the models that say where things are share: `fcn` and `faster_rcnn`."""
