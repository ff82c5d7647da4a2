"""Object detection: a box and a class for each thing in an image.

Ren, He, Girshick and Sun (2015), "Faster R-CNN". Read network.py for the two stages and their
losses, boxes.py for the geometry, precision.py for the score, and model.py for the training.

Unlike the paper's:

- The backbone is a small residual one that starts from scratch or, with `pretrained`, a frozen
  ResNet. Training is with AdamW on random views. Both stages learn at once: the "approximate joint
  training" of the journal version.
- Features are for squares of 8 pixels, not 16, with the coarser ones added in (Lin et al. 2017).
- The anchors' sizes come from the training boxes, and those that cross the edge are trained too.
- RoIAlign (He et al. 2017) replaces RoI pooling, and there are fewer regions and bins.
"""

from clearwood.zoo.faster_rcnn.model import FasterRCNN

__all__ = ["FasterRCNN"]
