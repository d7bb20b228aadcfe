"""The keys and sections that no layer's reader asks for: which to ignore, and which to refuse."""

from edgekiln.errors import did_you_mean
from edgekiln.sources.darknet.cfg import Section

_RECURRENT = "Recurrent networks are not supported."
_YOLOV1 = "It belongs to YOLOv1 or to a classifier; only YOLOv2 and later detectors are supported."
_CLASSIFIER = "It belongs to a classifier, and only detectors are supported."
REFUSED_SECTIONS = {
    **dict.fromkeys(("rnn", "gru", "lstm", "conv_lstm", "crnn", "history"), _RECURRENT),
    **dict.fromkeys(("connected", "conn", "detection", "local", "crop"), _YOLOV1),
    **dict.fromkeys(("softmax", "soft", "cost"), _CLASSIFIER),
}

# These change what the network computes when they are not 0.
_REFUSED_FLAGS = {
    "xnor": "binary convolutions",
    "binary": "binary convolutions",
    "bin_output": "binary convolutions",
    "coordconv": "coordinate channels, which only Darknet's GPU code adds",
    "maxpool_depth": "pooling across channels",
    "maxpool_zero_nonmax": "pooling that zeroes the losers",
    "dontload": "layers that keep Darknet's random starting weights",
    "dontloadscales": "batch-norm that keeps Darknet's starting values",
    "classfix": "region scores that ignore objectness",
}
_REFUSED_KEYS = {"tree": "class trees"}
_SLIP = 0.8  # how alike two keys must be

# Darknet reads these for training, tracking or scheduling only.
_TRAINING = frozenset(
    """
    absolute angle assisted_excitation beta1 bias_match burnin_update class_scale clip cls_normalizer coord_scale
    counters_per_class delta_normalizer dets_for_show dets_for_track dont_update dot dropblock dropblock_size_abs
    dropblock_size_rel embedding_layer focal_loss grad_centr ignore_thresh iou_loss iou_normalizer iou_thresh
    iou_thresh_kind jitter label_smooth_eps learning_rate log map mask_scale max max_delta noobject_scale
    obj_normalizer object_scale objectness_smooth onlyforward out_channels probability random rescore resize reverse
    rotate show_details sim_thresh sqrt stopbackward stream stretch stretch_sway sway thresh track_ciou_norm
    track_history_size train_only_bn truth_thresh uc_normalizer wait_stream
    """.split()  # noqa: SIM905
)


def refuse_unsupported(section: Section) -> None:
    for key, what in (_REFUSED_FLAGS | _REFUSED_KEYS).items():
        if key in section.options and (key in _REFUSED_KEYS or section.flag(key)):
            raise section.error(f"{key}={section.options[key].value} asks for {what}, and that is not supported.", key)


def check_leftovers(section: Section) -> None:
    """Warn of a key that Darknet does not know. Refuse it if it looks like a slip for one that the section lacks."""
    for key in section.options:
        if key in section.asked or key in _TRAINING or _is_ignored(section, key):
            continue
        found = f"[{section.kind}] has the key '{key}', which AlexeyAB's Darknet ignores there"
        if offer := did_you_mean(key, section.asked - section.options.keys(), _SLIP):
            raise section.error(f"{found}.{offer} If the model was trained without it, delete the line.", key)
        section.warn(f"{found}, and so does edgekiln. If another Darknet trained the model, check what it means.", key)


def _is_ignored(section: Section, key: str) -> bool:
    """Keys that public cfgs carry by habit, and that mean nothing in any Darknet."""
    return (section.kind, key) in {("maxpool", "pad"), ("dropout", "activation")}
