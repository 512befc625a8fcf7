"""Paint the small library in sample_images/styles: three made-up schools that share their subjects and palettes."""

from pathlib import Path

import cv2
import numpy as np
from skimage import data

FOLDER = Path(__file__).resolve().parents[1] / "sample_images" / "styles"
SIDE = 224


def subjects():
    """Five squares cut from scikit-image's CC0 and public-domain photographs."""
    cat, coffee, astronaut, rocket = data.chelsea(), data.coffee(), data.astronaut(), data.rocket()
    squares = {
        "cat": cat[:, 80:380],
        "coffee": coffee[:, 100:500],
        "rocket": rocket[:, 110:537],
        "shuttle": astronaut[:190, 322:],
        "astronaut": astronaut[:320, 20:340],
    }
    return {name: cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for name, square in squares.items()}


def dots(photo, rng):
    canvas = np.full_like(photo, 235)
    for x, y in rng.integers(SIDE, size=(7000, 2)).tolist():
        colour = np.clip(photo[y, x] + rng.normal(15, 22, 3), 0, 255)
        cv2.circle(canvas, (x, y), 2, colour.tolist(), -1, cv2.LINE_AA)
    return canvas


def facets(photo, rng):
    canvas, mesh = cv2.blur(photo, (15, 15)), cv2.Subdiv2D((-SIDE, -SIDE, 3 * SIDE, 3 * SIDE))
    mesh.insert(rng.uniform(-20, SIDE + 20, (260, 2)).tolist())
    for corners in mesh.getTriangleList().reshape(-1, 3, 2).astype(np.int32):
        x, y = corners.mean(axis=0).astype(int).clip(0, SIDE - 1)
        cv2.fillConvexPoly(canvas, corners, (photo[y, x] * rng.uniform(0.85, 1.15)).tolist(), cv2.LINE_AA)
    return canvas


def woodcut(photo, rng):
    flat = cv2.medianBlur(photo, 7)
    canvas = flat // 48 * 48 + 30 * (flat < 240).astype(np.uint8)
    canvas[cv2.Canny(flat, 40, int(rng.integers(80, 120))) > 0] = 25
    return canvas


def main():
    rng, photos = np.random.default_rng(0), subjects()
    for school in (dots, facets, woodcut):
        for subject, photo in photos.items():
            place = (
                f"queries/{subject}_{school.__name__}"
                if subject == "astronaut"
                else f"library/{school.__name__}/{subject}"
            )
            path = FOLDER / f"{place}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), school(photo, rng)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])


if __name__ == "__main__":
    main()
