"""A simulated model whose chance on every item is known."""

import asyncio
import random

from scipy.special import expit

from nerfconsole.calibration.build import calibrate
from nerfconsole.calibration.plan import plan_calibration
from nerfconsole.providers.base import Setup
from nerfconsole.records import Model, Reply

MODEL = Model(name="m", provider="simulated", model_id="steady")


class Skilled:
    """`skill` is the level at which it is right half the time, give or take by probe and item."""

    def __init__(self, skill, seed=0):
        self.skill, self.asked, self._luck = skill, 0, random.Random(seed)

    def chance(self, item):
        if item.level is None or item.probe in ("style", "zeroprint"):
            return 1.0
        limit = self.skill * random.Random(item.probe).uniform(0.7, 1.4)
        return expit(4 * (limit - item.level) / limit + random.Random(item.id).gauss(0, 1.5))

    async def setup(self):
        return Setup()

    async def ask(self, request):
        item = request.answer_key
        self.asked += 1
        right = self._luck.random() < self.chance(item)
        return Reply(text=(item.solution or f"ANSWER: {item.target}") if right else "ANSWER: -0.5")

    async def aclose(self):
        pass


def calibrated(store, provider, **choices):
    store.home.save_model(MODEL)
    return asyncio.run(
        calibrate(store, plan_calibration(store, MODEL, **choices), provider=provider)
    )
