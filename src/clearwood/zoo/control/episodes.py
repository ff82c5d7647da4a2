"""Playing whole episodes, for a score or for a film."""

import io
import os
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any
from unittest.mock import patch

import numpy as np

from clearwood._threads import blocks
from clearwood.errors import ClearwoodWarning, import_extra
from clearwood.zoo.base import Array
from clearwood.zoo.readers.environments import Game

Policy = Callable[[list[Game]], Array]  # An action for each game.

_MOST_FRAMES, _FRAMES_A_SECOND, _SIDE = 150, 25, 320
# Or pygame looks for a screen and speakers, and prints errors where there are none.
_NO_DEVICES = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def play(games: list[Game], seeds: list[int], policy: Policy) -> Array:
    """The return of each seed's episode. The games run side by side, and are closed after."""
    returns = []
    for block in blocks(len(seeds), len(games)):
        running = started = games[: len(seeds[block])]
        for game, seed in zip(started, seeds[block], strict=True):
            game.reset(seed)
        while running:
            moves = zip(running, policy(running).tolist(), strict=True)
            running = [game for game, action in moves if not any(game.move(action)[1:])]
        returns += [game.score for game in started]
    for game in games:
        game.environment.close()
    return np.array(returns)


def film(name: str, limit: int | None, seed: int, policy: Policy) -> bytes | None:
    """A GIF of an episode's start, at the environment's own pace. None if it draws no pictures."""
    with closing(Game(name, limit).environment) as environment:
        about = environment.metadata
    reason = "it has no render mode 'rgb_array'"
    if "rgb_array" in about.get("render_modes", ()):
        pace = about.get("render_fps") or _FRAMES_A_SECOND
        every = max(1, round(pace / _FRAMES_A_SECOND))
        try:
            first, *rest = _frames(Game(name, limit, render_mode="rgb_array"), seed, policy, every)
        except import_extra("gymnasium.error", "zoo").DependencyNotInstalled as error:
            reason = str(error)
        else:
            content, options = io.BytesIO(), {"duration": 1000 * every / pace, "loop": 0}
            first.save(content, "gif", save_all=True, append_images=rest, **options)
            return content.getvalue()
    warnings.warn(f"There is no film of {name}: {reason}.", ClearwoodWarning, stacklevel=2)
    return None


def _frames(game: Game, seed: int, policy: Policy, every: int) -> list[Any]:
    pillow, frames, is_over = import_extra("PIL.Image", "zoo"), list[Any](), False
    with patch.dict(os.environ, _NO_DEVICES), closing(game.environment):
        game.reset(seed)
        while len(frames) < _MOST_FRAMES:
            if is_over or len(game.actions) % every == 0:
                frames.append(pillow.fromarray(np.asarray(game.environment.render(), np.uint8)))
                frames[-1].thumbnail((_SIDE, _SIDE), pillow.Resampling.BOX)
            if is_over:
                break
            is_over = any(game.move(int(policy([game])[0]))[1:])
    return frames
