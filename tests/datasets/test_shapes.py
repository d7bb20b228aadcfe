import cv2
import numpy as np
import pytest

from edgekiln.datasets.shapes import HEIGHT, LABELS, WIDTH, draw_scene, write_scenes

both_kinds = pytest.mark.parametrize("hard", [False, True])


def all_boxes(hard):
    return np.array([box for seed in range(40) for box in draw_scene(seed, hard=hard)[1]])


@both_kinds
def test_a_scene_depends_on_its_seed_alone(hard):
    picture, boxes = draw_scene(1, hard=hard)
    other, _ = draw_scene(2, hard=hard)
    again, boxes_again = draw_scene(1, hard=hard)
    assert (picture.shape, picture.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
    assert np.array_equal(picture, again)
    assert boxes == boxes_again
    assert not np.array_equal(picture, other)


@both_kinds
def test_boxes_lie_inside_the_picture_and_cover_every_class_and_many_sizes(hard):
    boxes = all_boxes(hard)
    centres, sizes = boxes[:, 1:3], boxes[:, 3:]
    assert set(boxes[:, 0]) == set(range(len(LABELS)))
    assert (centres - sizes / 2 >= 0).all()
    assert (centres + sizes / 2 <= 1).all()
    assert sizes[:, 0].max() > 4 * sizes[:, 0].min()


def test_hard_scenes_hold_more_and_smaller_objects():
    plain, hard = all_boxes(hard=False), all_boxes(hard=True)
    assert len(hard) > len(plain)
    assert np.median(hard[:, 3]) < np.median(plain[:, 3])


def test_boxes_fit_the_edges_that_opencv_finds():
    errors = []
    for seed in range(20):
        picture, boxes = draw_scene(seed)
        contours, _ = cv2.findContours(cv2.Canny(picture, 150, 300), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = np.array([(x, y, x + width, y + height) for x, y, width, height in map(cv2.boundingRect, contours)])
        for _, x, y, width, height in boxes:
            corners = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) * ((WIDTH, HEIGHT) * 2)
            errors.append(np.abs(found - corners).max(axis=1).min())
    # The median, because shapes that touch come out as one contour.
    assert np.median(errors) < 2


@both_kinds
def test_written_pictures_and_labels_are_the_drawn_ones(tmp_path, hard):
    folder = tmp_path / "new" / "scenes"
    paths = write_scenes(folder, 2, seed=7, hard=hard)
    assert sorted(path.name for path in folder.iterdir()) == ["00000.png", "00000.txt", "00001.png", "00001.txt"]
    for number, path in enumerate(paths):
        picture, boxes = draw_scene((7, number), hard=hard)
        assert np.array_equal(cv2.imread(str(path)), picture)
        np.testing.assert_allclose(np.loadtxt(path.with_suffix(".txt")), boxes, atol=1e-6)
        assert path.with_suffix(".txt").read_text().split()[0] == str(boxes[0].label)


def test_sets_with_neighbouring_seeds_share_no_picture(tmp_path):
    paths = [path for seed in range(3) for path in write_scenes(tmp_path / str(seed), 3, seed)]
    assert len({path.read_bytes() for path in paths}) == 9
