"""Generated pictures and volumes of objects, with each object numbered, for scripts/fit_objects.py."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.stats import special_ortho_group

from segclust.features.filters import gaussian
from segclust.objects.morphology import distance_map


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng, share, most):
    return rng.uniform(0, most) if rng.random() < share else 0.0


def field(rng, shape, sigma):
    """Smooth noise with a standard deviation of 1."""
    noise = gaussian(rng.standard_normal(shape, np.float32), sigma)
    return (noise - noise.mean()) / (noise.std() + 1e-9)


def solid(rng, ndim, radius, aspect, facets, waves):
    """An ellipsoid, or a polytope of so many facets, whose outline has waves of this relative height."""
    side = int(1.7 * radius * aspect**0.5) + 2
    places = np.indices((2 * side + 1,) * ndim, np.float32).reshape(ndim, -1).T - side + rng.uniform(-0.5, 0.5, ndim)
    places = places @ special_ortho_group.rvs(ndim, random_state=rng) / radius
    places *= np.array([aspect**-0.5, aspect**0.5, 1])[:ndim]
    level = length = np.linalg.norm(places, axis=1) + 1e-6
    if facets and ndim == 2:
        angles = (np.arange(facets) + rng.uniform(-0.2, 0.2, facets)) * 2 * np.pi / facets
        level = (places @ [np.cos(angles), np.sin(angles)] * rng.uniform(0.95, 1.15, facets)).max(axis=1)
    elif facets:
        level = np.abs(places).max(axis=1) * 1.2
    if ndim == 2:
        orders = rng.integers(2, 8, rng.integers(1, 4))
        angle = np.arctan2(*places.T)
        bumps = sum(np.sin(order * angle + rng.uniform(0, 7)) for order in orders) / len(orders) ** 0.5
    else:
        bumps = np.sin(places / length[:, None] @ rng.normal(0, 2, (3, 3)) + rng.uniform(0, 7, 3)).sum(axis=1) / 2
    return (level < 1 + waves * bumps).reshape((2 * side + 1,) * ndim)


def tube(rng, ndim, radius, length, bend, corners, taper):
    """A rod, a worm or a bent wire. `bend` is the swing of its heading in radians."""
    along = np.arange(0, length, 0.5)
    heading = bend * np.sin(along / (radius * rng.uniform(2, 7)) + rng.uniform(0, 7))
    for place in rng.uniform(0.2, 0.8, corners) * length:
        heading += (along > place) * rng.choice([-1, 1]) * rng.uniform(0.8, 1.7)
    steps = np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])[:, :ndim] / 2
    points = np.cumsum(steps, axis=0) @ special_ortho_group.rvs(ndim, random_state=rng)
    points = np.rint(points - points.min(axis=0) + radius + 2).astype(int)
    widths = np.zeros(points.max(axis=0) + int(radius) + 3, np.float32)
    widths[tuple(points.T)] = radius * (1 - taper * np.linspace(-1, 1, len(along)) ** 4)
    distance, nearest = ndimage.distance_transform_edt(widths == 0, return_indices=True)
    return distance <= widths[tuple(nearest)]


def kind_of_object(rng, ndim):
    """A function from a radius to a mask."""
    kind = rng.choice(
        ["round", "oval", "angular", "lobed", "rod", "worm", "wire"], p=np.array([6, 5, 2, 3, 2, 2, 1]) / 21
    )
    waves, longest, taper = (
        sometimes(rng, 0.5, 0.06),
        log_uniform(rng, 4, 30 if ndim == 2 else 10),
        sometimes(rng, 0.5, 0.7),
    )

    def draw(radius):
        if kind in ("rod", "worm", "wire"):
            thin = max(radius * 0.5, 2.2)
            bend = rng.uniform(0.2, 1.2) * (kind == "worm")
            corners = rng.integers(1, 3) * (kind == "wire")
            length = thin * (longest * rng.uniform(0.5, 1) + 8 * (kind != "rod"))
            return tube(rng, ndim, thin, min(length, 220 if ndim == 2 else 45), bend, corners, taper)
        aspect = log_uniform(rng, 1, {"round": 1.15, "oval": 3}.get(kind, 1.5))
        facets = rng.integers(3, 8) * (kind == "angular")
        return solid(rng, ndim, radius, aspect, facets, rng.uniform(0.05, 0.24) if kind == "lobed" else waves)

    return draw


def placed(rng, shape, foam):
    """Objects that lie apart or lean on each other, or a `foam`. Also each pixel's depth, and the least radius."""
    ndim = len(shape)
    kinds = [kind_of_object(rng, ndim) for _ in range(1 + (rng.random() < 0.3))]
    least = log_uniform(rng, 3.5, 26 if ndim == 2 else 10)
    if rng.random() < 0.07:  # spots
        least, kinds = rng.uniform(1.2, 3.5), [lambda radius: solid(rng, ndim, radius, 1, 0, 0)]
    spread = rng.choice([rng.uniform(1.05, 1.6), rng.uniform(1.6, 4), rng.uniform(4, 16)], p=[0.55, 0.3, 0.15])
    most, two_sizes = max(min(least * spread, min(shape) / 5), least), rng.random() < 0.3
    leaning, overlap = sometimes(rng, 0.65, 1.3), log_uniform(rng, 0.005, 0.15)
    nestles = rng.random() < 0.4
    if foam:
        kinds, least, leaning = [lambda radius: solid(rng, ndim, radius, rng.uniform(1, 1.2), 0, 0)], max(least, 6), 1
        most, overlap = least * rng.uniform(1, 2), rng.uniform(0.002, 0.06)
    objects, depth, centres = np.zeros(shape, np.int32), np.zeros(shape, np.float32), []
    wanted = int(log_uniform(rng, 2, 90 if ndim == 2 else 30))
    for _ in range(int(1.5 * wanted)):
        radius = rng.choice([least, most]) * rng.uniform(0.85, 1.15) if two_sizes else log_uniform(rng, least, most)
        body = np.pad(kinds[rng.integers(len(kinds))](radius), 2)
        body = np.pad(body[ndimage.find_objects(body.view(np.uint8))[0]], 2)
        is_thin = body.sum() > 4 * distance_map(body, np.ones(ndim)).max() ** ndim * 2**ndim
        leans = len(centres) and rng.random() < leaning * (0.3 if is_thin else 1)
        room = body if leans else ndimage.binary_dilation(body, iterations=2)
        centre = centres[rng.integers(len(centres))] if leans else rng.uniform(0, shape)
        step = rng.normal(size=ndim)
        if leans and nestles and len(centres) > 1:  # into the notch between two others
            joint = centres[np.argsort(np.linalg.norm(np.subtract(centres, centre), axis=1))[1]] - centre
            centre, step = centre + joint / 2, step - joint * (step @ joint) / (joint @ joint + 1e-9)
        for away in np.arange(radius if leans else 0, 6 * most + 20, max(1, radius / 10)):
            at = centre + away * step / np.linalg.norm(step)
            corner = np.rint(at - np.array(body.shape) / 2).astype(int)
            there = tuple(
                slice(max(c, 0), max(min(c + b, n), 0)) for c, b, n in zip(corner, body.shape, shape, strict=True)
            )
            here = tuple(slice(s.start - c, s.stop - c) for s, c in zip(there, corner, strict=True))
            if not objects[there].size or body[here].sum() < 0.12 * body.sum():
                break
            covered = objects[there][room[here]]
            if np.count_nonzero(covered) <= leans * overlap * min(body.sum(), (2 * least) ** ndim * 3):
                own = distance_map(body, np.ones(ndim))
                own = (own / own.max())[here]
                deeper = own > depth[there]
                centres.append(at)
                objects[there][deeper], depth[there][deeper] = len(centres), own[deeper]
                break
        if len(centres) == wanted or np.mean(objects > 0) > 0.65:
            break
    return objects, depth, least


def packed(rng, objects):
    """The objects grown until they press on each other, like cells in a tissue, and the depth in each."""
    distance, nearest = ndimage.distance_transform_edt(objects == 0, return_indices=True)
    objects = objects[tuple(nearest)] * (distance < rng.uniform(2, 8))
    inner = (ndimage.maximum_filter(objects, 2) == ndimage.minimum_filter(objects, 2)) & (objects > 0)
    depth = distance_map(inner, np.ones(objects.ndim)) + 1
    return objects, depth / ndimage.maximum(depth, objects, np.arange(objects.max() + 1)).clip(min=1)[objects]


def lettering(rng, shape):
    """A scale bar with its length, and a panel's letter."""
    ink, size = np.zeros(shape, np.uint8), rng.uniform(0.5, 1.6)
    x, y = int(rng.uniform(0, 0.6) * shape[1]), int(shape[0] - rng.uniform(15, 40))
    words = [f"{rng.choice([1, 2, 5, 10, 20, 50, 100, 200, 500])} {rng.choice(['nm', 'um', 'mm'])}"]
    words += [rng.choice(["({})", "{}", "{})"]).format(rng.choice(list("abcdefgABCDE")))]
    for text, place in zip(words, ((x, y), (8, int(35 * size))), strict=True):
        cv2.putText(ink, text, place, int(rng.choice([0, 2, 3, 4])), size, 1, int(rng.integers(1, 5)))
    ink[y + 6 : y + 6 + rng.integers(3, 10), x : x + rng.integers(30, 110)] = 1
    return ink > 0


def scene(rng, ndim):
    """An image in which objects are about 1 above the background, a foreground of it, the truth, and the spacing."""
    shape = tuple(rng.integers(200, 340, 2)) if ndim == 2 else (56, 64, 64)
    foam = rng.random() < 0.09
    objects, depth, least = placed(rng, shape, foam)
    chance = rng.random()
    if is_packed := chance > 0.92 and objects.any():
        objects, depth = packed(rng, objects)
    elif chance < 0.045:  # an empty field
        objects = 0 * objects
    elif chance < 0.1:  # pores or a phase, of which every part counts
        pores = field(rng, shape, rng.uniform(2, 7)) + sometimes(rng, 0.7, 0.5) * field(rng, shape, 1.2)
        objects, depth = -(pores > rng.uniform(0.2, 1.4)).astype(np.int32), 0 * depth + 1
    inside, dimmest = objects != 0, 1 - sometimes(rng, 0.7, 0.55)
    heights = rng.uniform(dimmest, 1, objects.max() + 2).astype(np.float32)
    if objects.max() > 4 and rng.random() < 0.25:  # a few outshine the rest, as dividing nuclei do
        heights[1:-1] *= np.where(rng.random(objects.max()) < 0.2, rng.uniform(1.3, 3, objects.max()), 1)
    image = heights[objects] * inside
    if rng.random() < 0.08:  # such as chromosomes in a granular cytoplasm
        grain = field(rng, shape, rng.uniform(1, 2 + least / 10))
        image = image * (1 + rng.uniform(0.15, 0.35) * grain) + rng.uniform(0.1, 0.25) * grain * ~inside
    profile = rng.choice(["flat", "dome", "rim", "hollow"], p=[0.4, 0.1, 0.1, 0.4] if foam else [0.55, 0.27, 0.1, 0.08])
    if profile == "dome":
        image *= 1 - rng.uniform(0.1, 0.6) * (1 - depth) ** 2
    elif profile != "flat" and least >= 6 and objects.max() > 0:
        middle = rng.uniform(0.5, 0.9) if profile == "rim" else rng.uniform(-0.1, 0.3)
        image *= np.where(depth > max(log_uniform(rng, 0.1, 0.6), 2.5 / least), middle, 1)
    if is_packed or rng.random() < 0.35:
        highest, lowest = ndimage.maximum_filter(objects, 2), ndimage.minimum_filter(np.where(inside, objects, 999), 2)
        image *= 1 - rng.uniform(0.15, 0.7) * (highest > lowest)
    image *= 1 + sometimes(rng, 0.4, 0.22) * field(rng, shape, log_uniform(rng, 1, max(least / 3, 2)))
    if least > 8 and not is_packed and rng.random() < 0.25:  # creases and pits, as on a coin or a walnut
        marks = field(rng, shape, least / rng.uniform(3, 10))
        marks = np.abs(marks) < 0.25 if rng.random() < 0.5 else marks > 0.9
        image *= 1 - rng.uniform(0.2, 0.9) * marks * (field(rng, shape, least / 2) > rng.uniform(-1, 0.7))
    image += sometimes(rng, 0.5, 0.16) * field(rng, shape, log_uniform(rng, 1, 10)) * ~inside
    if rng.random() < 0.3:  # dust
        dust = gaussian(rng.random(shape) < log_uniform(rng, 3, 60) / image.size, rng.uniform(0.6, 1 + least / 15))
        image += dust / (dust.max() + 1e-9) * rng.uniform(0.5, 1.5) * ~inside
    sigma = rng.uniform(0.3, 1.5)
    image = gaussian(image, sigma) + rng.standard_normal(shape, np.float32) * dimmest / log_uniform(rng, 3, 120)
    if rng.random() < 0.15:
        image = image.clip(max=rng.uniform(0.7 * dimmest, 1))
    if ndim == 2 and rng.random() < 0.2:
        ink = gaussian(lettering(rng, shape), 0.6)
        image += ink * (max(image.max(), 1) * rng.uniform(1, 1.5) - image)
        objects = objects * (ink < 0.5)
    spacing = (1.0,) * ndim
    if ndim == 3:
        thick = int(rng.integers(1, 4))
        image, objects, spacing = gaussian(image, [thick / 3, 0.1, 0.1])[::thick], objects[::thick], (thick, 1.0, 1.0)
    smooth = gaussian(image, list(rng.uniform(0.5, 1.6) / np.array(spacing)))
    inside = objects != 0
    if inside.any():
        bright = smooth[inside & (smooth > 0.3 * dimmest)]
        level = (min(np.median(bright), 1) if bright.size else np.inf) * rng.uniform(0.35, 0.58)
    else:
        level = np.quantile(smooth, rng.uniform(0.45, 0.9))
    foreground = smooth > level
    if rng.random() < 0.1:  # outlines that owe nothing to a threshold, as a taught model draws them
        foreground = inside if inside.any() else foreground
    elif rng.random() < 0.08:  # a mask that was made elsewhere
        foreground, image = inside, inside.astype(np.float32)
    elif rng.random() < 0.2:  # uneven light, which the labels saw through
        light = ndimage.zoom(rng.standard_normal((3,) * ndim), np.divide(image.shape, 3), order=2, mode="nearest")
        image = image + rng.uniform(0.1, 0.9) * light.astype(np.float32)
    return image, foreground, objects, spacing


def colony(rng):
    """As `scene`, of a few cells that press on each other, with lines between them but hardly any necks."""
    pitch, shape = log_uniform(rng, 14, 45), (170, 170)
    rows, columns = np.indices(rng.integers(2, 7, 2)).reshape(2, -1)
    centres = np.column_stack([0.87 * rows, columns + rows % 2 / 2]) + rng.normal(0, 0.12, (len(rows), 2))
    centres = (centres - centres.mean(axis=0)) * pitch + np.divide(shape, 2)
    distance, nearest = KDTree(centres).query(np.indices(shape).reshape(2, -1).T)
    objects = ((nearest + 1) * (distance < pitch * rng.uniform(0.55, 0.85))).reshape(shape).astype(np.int32)
    width = int(rng.integers(2, 4))
    lines = ndimage.maximum_filter(objects, width) > ndimage.minimum_filter(np.where(objects, objects, 999), width)
    image = rng.uniform(1 - sometimes(rng, 0.6, 0.3), 1, len(centres) + 1)[objects] * (objects > 0)
    image *= (1 - rng.uniform(0.2, 0.7) * lines) * (1 + sometimes(rng, 0.5, 0.1) * field(rng, shape, 2))
    image = gaussian(image, rng.uniform(0.5, 1.4)) + rng.standard_normal(shape, np.float32) / log_uniform(rng, 10, 100)
    return image, gaussian(image, 1) > 0.42, objects, (1.0, 1.0)
