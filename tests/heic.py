import io

import pillow_heif


def as_heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes()).save(file, **options)
    return file.getvalue()
