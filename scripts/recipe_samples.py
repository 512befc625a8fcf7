"""The generated inputs of docs/recipes.md. Each function writes its files, and returns the true answers."""

import json
import uuid

import cv2
import imageio.v3 as iio
import numpy as np
import rasterio
import tifffile
from scipy import ndimage
from skimage import draw, measure


def to_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def clouds(generator, shape, sigma):
    """Smooth noise with a standard deviation of 1."""
    field = ndimage.gaussian_filter(generator.normal(size=shape), sigma)
    return (field - field.mean()) / field.std()


def scattered(generator, shape, radii, spacing, within=lambda y, x: True):
    """Rows of y, x and radius, of the discs that find room at least `spacing` times their two radii apart."""
    placed = np.empty((0, 3))
    for radius in sorted(radii, reverse=True):
        for y, x in generator.uniform(radius + 2, np.array(shape) - radius - 2, (100, 2)):
            if within(y, x) and (np.hypot(*(placed[:, :2] - (y, x)).T) > spacing * (placed[:, 2] + radius)).all():
                placed = np.vstack([placed, (y, x, radius)])
                break
    return placed


def oval(generator, shape, y, x, radius, stretch, roughness):
    """Each pixel's distance from the centre of a turned, uneven oval, which is 1 on its outline."""
    rows, columns = np.indices(shape)
    place = ((columns - x) + 1j * (rows - y)) * np.exp(1j * generator.uniform(0, np.pi)) / radius
    place = place.real / stretch + 1j * place.imag * stretch
    bumps = sum(np.cos(order * np.angle(place) + generator.uniform(0, 7)) / order for order in (3, 4, 5))
    return np.abs(place) / (1 + roughness * bumps)


def write_shapes(path, polygons, crs=None):
    """`polygons` holds each one's class and its corners as x, y."""
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": {"type": "Polygon", "coordinates": [np.round([*corners, corners[0]], 1).tolist()]},
        }
        for name, corners in polygons
    ]
    placed = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    path.write_text(json.dumps({"type": "FeatureCollection", **placed, "features": features}) + "\n")


def foci(folder, generator):
    """Fields of nuclei in one channel, with few or many foci in another."""
    shape, truth = (256, 256), {}
    (folder / "nuclei").mkdir(exist_ok=True)
    for treatment, rate in (("control", 2), ("irradiated", 8)):
        for field in (1, 2, 3):
            dapi, glow, points = np.zeros((3, *shape))
            nuclei = scattered(generator, shape, generator.uniform(17, 22, generator.integers(9, 14)), spacing=1.1)
            for y, x, radius in nuclei:
                inside = oval(generator, shape, y, x, radius, generator.uniform(1, 1.15), roughness=0.06) < 1
                dapi[inside], glow[inside] = generator.uniform(100, 160), generator.uniform(18, 30)
                spots = scattered(
                    generator,
                    (2 * radius, 2 * radius),
                    [1] * generator.poisson(rate),
                    spacing=2.8,
                    within=lambda row, column, radius=radius: np.hypot(row - radius, column - radius) < 0.75 * radius,
                )
                rows, columns = np.rint(spots[:, :2] + (y - radius, x - radius)).astype(int).T
                points[rows, columns] = generator.uniform(700, 1400, len(spots))
            dapi = ndimage.gaussian_filter(dapi * (1 + 0.12 * clouds(generator, shape, 2)), 1.2)
            marker = ndimage.gaussian_filter(glow + points, 1.2)
            channels = to_bytes(generator.poisson(2 * (np.array([dapi, marker]) + 4)) / 2)
            metadata = {
                "axes": "CYX",
                "Channel": {"Name": ["DAPI", "gH2AX"]},
                "UUID": str(uuid.UUID(bytes=generator.bytes(16))),
            }
            metadata |= {"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.3}
            path = folder / "nuclei" / f"{treatment}_{field}.tif"
            tifffile.imwrite(path, channels, ome=True, metadata=metadata, compression="zlib")
            truth[path.stem] = {"nuclei": len(nuclei), "foci": int(np.count_nonzero(points))}
    (folder / "treatments.csv").write_text("image,treatment\ncontrol*,control\nirradiated*,irradiated\n")
    return truth


def colonies(folder, generator):
    """Cream colonies on red agar, some touching, in a dish with a bright wall on a dark bench."""
    shape, centre = (560, 600), (283, 296)
    rows, columns = np.indices(shape)
    distance = np.hypot(rows - centre[0], columns - centre[1])
    picture = np.where(distance[..., None] < 250, (140, 48, 44), (34, 35, 38)).astype(float)
    glint = 1 + 0.35 * np.cos(2 * np.arctan2(rows - centre[0], columns - centre[1]) + 1)
    for radius, light in ((251, 95), (259, 60), (268, 110)):
        picture += (light * glint * np.exp(-(((distance - radius) / 2) ** 2)))[..., None]
    radii = generator.lognormal(np.log(5.5), 0.2, 140)
    found = scattered(generator, shape, radii, 0.92, lambda y, x: np.hypot(y - centre[0], x - centre[1]) < 232)
    for y, x, radius in found:
        dome = np.sqrt(np.clip(1 - (np.hypot(rows - y, columns - x) / radius) ** 2, 0, 1))[..., None]
        picture = np.maximum(picture, (dome > 0) * (0.8 + 0.2 * dome) * (235, 215, 180))
    picture *= (1 + 0.12 * (columns / shape[1] - 0.5) + 0.02 * clouds(generator, shape, 30))[..., None]
    picture = ndimage.gaussian_filter(picture, (0.7, 0.7, 0)) + generator.normal(0, 2.5, picture.shape)
    iio.imwrite(folder / "dish.jpg", to_bytes(picture), quality=90)
    return {"colonies": len(found)}


def wound(folder, generator):
    """A scratch that closes, in phase contrast: the sheet of cells is as bright as the gap, on average."""
    shape, open_shares = (300, 400), []
    (folder / "wound").mkdir(exist_ok=True)
    rows, columns = np.indices(shape)
    fronts = clouds(generator, (2, shape[0]), (0, 16))[..., None]
    for hour, half_width in ((0, 110), (6, 88), (12, 64), (18, 44), (24, 26)):
        left, right = 200 + np.array([-half_width, half_width])[:, None, None] + (4 + hour / 4) * fronts
        seeds = np.ones(shape, bool)
        seeds[tuple(scattered(generator, shape, [1] * 1400, spacing=3.2)[:, :2].astype(int).T)] = False
        reach, (y, x) = ndimage.distance_transform_edt(seeds, return_indices=True)
        covered = ((columns < left) | (columns > right))[y, x]
        cells = np.where(covered, y * shape[1] + x + 1, 0)
        halo = ndimage.gaussian_filter((ndimage.morphological_gradient(cells, 2) > 0).astype(float), 0.7)
        bodies = covered * (95 * halo - 22 - 18 * np.exp(-(reach**2) / 6)) * (1 + 0.2 * clouds(generator, shape, 6))
        light = 125 - 14 * ((rows - 150) ** 2 + (columns - 200) ** 2) / 250**2
        picture = light + ndimage.gaussian_filter(bodies, 0.5) + generator.normal(0, 2.5, shape)
        iio.imwrite(folder / "wound" / f"hour_{hour:02}.jpg", to_bytes(picture), quality=88)
        open_shares.append(round(1 - covered.mean(), 4))
    return {"open": open_shares}


def pebbles(folder, generator):
    """Pebbles both lighter and darker than their sand. One picture has ten outlines, and strokes on the sand."""
    shape, millimetres, truth = (320, 320), 2, {}
    colours = np.array([(105, 110, 120), (200, 196, 188), (78, 80, 86), (150, 152, 156), (150, 118, 108)])
    for name in ("pebbles", "pebbles_outlines", "pebbles_marks"):
        (folder / name).mkdir(exist_ok=True)
    for site, typical in (("site_1", 14), ("site_2", 10)):
        grain = 0.13 * clouds(generator, shape, 0.6) + 0.05 * clouds(generator, shape, 5)
        picture = (1 + grain[..., None]) * (152, 136, 108)
        numbers = np.zeros(shape, np.uint8)
        found = scattered(generator, shape, generator.lognormal(np.log(typical), 0.28, 11_000 // typical**2), 0.98)
        for number, (y, x, radius) in enumerate(found, 1):
            distance = oval(generator, shape, y, x, radius, generator.uniform(1, 1.25), roughness=0.12)
            inside = distance < 1
            shadow = ndimage.gaussian_filter(np.roll(inside, (2, 2), (0, 1)).astype(float), 1.5)
            dome = ndimage.gaussian_filter(np.sqrt(np.clip(1 - distance**2, 0, 1)), 1)
            shade = 0.75 + 0.3 * dome + 0.07 * radius * sum(np.gradient(dome)) + 0.03 * clouds(generator, shape, 1.2)
            picture *= 1 - 0.55 * shadow[..., None]
            picture[inside] = shade[inside, None] * (colours[number % len(colours)] + generator.normal(0, 3, 3))
            numbers[inside] = number
        picture = ndimage.gaussian_filter(picture, (0.5, 0.5, 0)) + generator.normal(0, 2, picture.shape)
        iio.imwrite(folder / "pebbles" / f"{site}.jpg", to_bytes(picture), quality=90)
        diameters = [region.equivalent_diameter_area * millimetres for region in measure.regionprops(numbers)]
        truth[site] = {"pebbles": len(diameters), "d50": round(np.median(diameters), 1)}
        if site == "site_1":
            outlined = np.isin(numbers, np.arange(10) * 5 + np.arange(10) % 5 + 1)
            iio.imwrite(folder / "pebbles_outlines" / f"{site}.png", numbers * outlined, optimize=True)
            strokes = np.zeros(shape, np.uint8)
            for y in (50, 160, 270):
                cv2.line(strokes, (15, y - 20), (305, y + 20), 1, 3)
            iio.imwrite(folder / "pebbles_marks" / f"{site}.png", strokes * ~ndimage.binary_dilation(numbers))
    return truth


def rock(folder, generator):
    """A noisy CT scan of a round sandstone core in air, which is as dark as its pores."""
    shape = (48, 112, 112)
    rows, columns = np.indices(shape[1:])
    core = np.broadcast_to(np.hypot(rows - 55, columns - 56) < 50, shape)
    pores = clouds(generator, shape, 2.6) > 0.85
    density = np.where(core & ~pores, 165 + 5 * clouds(generator, shape, 3), 50)
    scan = ndimage.gaussian_filter(density, 0.7) + 12 * clouds(generator, shape, 0.5)
    metadata = {"axes": "ZYX", "spacing": 5, "unit": "um"}
    tifffile.imwrite(
        folder / "core.tif", to_bytes(scan), imagej=True, resolution=(0.2, 0.2), metadata=metadata, compression="zlib"
    )
    return {"porosity": round(pores[core].mean(), 4)}


def land(folder, generator):
    """Four bands of fields, woods and a river, with polygons to learn from and others to check against."""
    shape, crs = (200, 200), "EPSG:32633"
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)
    spectra = {  # reflectance x 10,000 in blue, green, red and near infrared
        "crops": (450, 800, 550, 3600),
        "forest": (330, 560, 380, 2900),
        "soil": (950, 1250, 1550, 2300),
        "water": (520, 600, 400, 300),
    }
    rows, columns = np.indices(shape)
    parcels = ((rows + 0.25 * columns) // 26 * 12 + (columns - 0.25 * rows + 60) // 34).astype(int)
    cover = generator.choice([0, 0, 2], parcels.max() + 1)[parcels]
    cover[clouds(generator, shape, 14) > 0.5] = 1
    cover[np.abs(rows - 100 - 32 * np.sin(columns / 30) + 0.2 * (columns - 100)) < 7] = 3
    vigour = np.where(cover % 2 == 0, generator.normal(1, 0.11, parcels.max() + 1)[parcels], 1)
    vigour *= 1 + np.where(cover == 1, 0.14, 0.03) * clouds(generator, shape, 0.8)
    bands = np.array(list(spectra.values()))[cover] * vigour[..., None]
    bands = ndimage.gaussian_filter(bands, (0.6, 0.6, 0)) + generator.normal(0, 35, bands.shape)
    (folder / "scene").mkdir(exist_ok=True)
    profile = {"driver": "GTiff", "width": 200, "height": 200, "count": 1, "dtype": "uint16", "compress": "deflate"}
    for name, band in zip(("B2", "B3", "B4", "B8"), np.moveaxis(bands, -1, 0), strict=True):
        with rasterio.open(folder / "scene" / f"{name}.tif", "w", crs=crs, transform=transform, **profile) as file:
            file.write(band.clip(1).astype(np.uint16), 1)
    squares = []
    for label, name in enumerate(spectra):
        free = ndimage.minimum_filter(cover == label, 7, mode="constant")
        for _ in range(8):
            y, x = generator.choice(np.argwhere(free))
            free[draw.disk((y, x), 14, shape=shape)] = False
            squares.append((name, [transform * (x + dx, y + dy) for dx, dy in ((-3, -3), (4, -3), (4, 4), (-3, 4))]))
    write_shapes(folder / "training.geojson", squares[::2], crs)
    write_shapes(folder / "validation.geojson", squares[1::2], crs)
    return {name: round(np.mean(cover == label), 4) for label, name in enumerate(spectra)}


def write_all(folder):
    scenes = (foci, colonies, wound, pebbles, rock, land)
    truth = {scene.__name__: scene(folder, np.random.default_rng(seed)) for seed, scene in enumerate(scenes)}
    (folder / "answers.json").write_text(json.dumps(truth, indent=1) + "\n")
