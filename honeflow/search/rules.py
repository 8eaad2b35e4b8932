"""What the user's `force`, `forbid` and `candidates` allow on these rows, and what each learner needs done first."""

from functools import cache
from itertools import chain

from ..catalogue import check_stage, find, techniques
from ..errors import InputError
from ..recipe import Choice, Recipe, read_choices
from ..rows import Rows
from ..technique import PREPARATION
from ..techniques.columns import BLANK_NUMBERS
from .settings import SearchSettings

MAKE_CATEGORIES = ("as_category", "category_pairs")


class Rules:
    def __init__(self, settings: SearchSettings, rows: Rows) -> None:
        self.rows = rows
        self.forced = {stage: read_choices(stage, written) for stage, written in settings.force.items()}
        self.offered = [c for stage, written in settings.candidates.items() for c in read_choices(stage, written)]
        self.forbidden = {(s, find(s, code).code) for s, codes in settings.forbid.items() for code in codes}
        for stage in settings.forbid:
            check_stage(stage)
        for choice in (choice for choices in self.forced.values() for choice in choices):
            if (choice.stage, choice.code) in self.forbidden:
                raise InputError(f"{choice.stage}: {choice.code} is both forced and forbidden.")
        self.unusable: set[str] = set()
        """Learners that failed on these rows."""
        self.obstacle = cache(self._obstacle)
        self._blanks = bool(BLANK_NUMBERS.holds(rows))

    def _obstacle(self, stage: str, code: str) -> str | None:
        """Why a technique cannot be used here."""
        if (stage, code) in self.forbidden:
            return "forbidden"
        entry, own = find(stage, code), [*self.offered, *chain(*self.forced.values())]
        if entry.early and any(c.params and c.stage in PREPARATION and c.code != code for c in own):
            return "your own steps may need the columns that it would drop"
        return entry.obstacle(self.rows)

    def is_forced(self, stage: str, code: str) -> bool:
        return any(choice.code == code for choice in self.forced.get(stage, ()))

    def options(self, stage: str) -> list[Choice]:
        """The techniques of a stage that may be used: the forced ones, or else all that apply."""
        if stage in self.forced:
            choices = self.forced[stage]
        else:
            own = [choice for choice in self.offered if choice.stage == stage]
            codes = {choice.code for choice in own}
            choices = own + [Choice(stage, t.code) for t in techniques(stage) if t.promise and t.code not in codes]
        return [choice for choice in choices if not self.obstacle(stage, choice.code)]

    def option(self, stage: str, code: str) -> Choice | None:
        return next((choice for choice in self.options(stage) if choice.code == code), None)

    def learners(self) -> dict[str, Choice]:
        usable = (c for c in self.options("train") if c.code not in ("dummy", *self.unusable) and not self.misfit(c))
        return {choice.code: choice for choice in usable}

    def misfit(self, learner: Choice) -> str | None:
        """Why the forced steps rule a learner out."""
        recipe, family = self.complete(Recipe((learner,))), learner.technique.family
        slots = {(choice.stage, choice.technique.slot): choice.code for choice in recipe.chain}
        encoder, filler = slots.get(("encode", "categories")), slots.get(("impute", "fill"))
        unreadable = {"boosted": (), "trees": (None, "native")}.get(family, (None, "native", "ordinal"))
        if self.rows.categories and encoder in unreadable:
            return "it cannot read categories as they are encoded"
        if self._blanks and family != "boosted" and learner.code != "catboost" and filler in (None, "native"):
            return "it cannot read blanks"
        wrapper = recipe.wrapper
        return "boosting is of trees" if wrapper and wrapper.code == "boosting" and learner.code != "tree" else None

    def complete(self, recipe: Recipe) -> Recipe:
        """With the forced techniques, and a default wherever the learner needs something done."""
        forced = [c for stage in (*PREPARATION, "ensemble") if stage in self.forced for c in self.options(stage)]
        return self.with_defaults(
            recipe.plus(*(c for c in forced if c.stage != "ensemble" or c.technique.slot == "wrapper"))
        )

    def with_defaults(self, recipe: Recipe) -> Recipe:
        if recipe.withheld and not self._reads_text(recipe):
            recipe = recipe.minus(choice for choice in recipe.chain if choice.stage == "text")
        for alternatives in self._needs(recipe):
            stage = alternatives[0].stage
            if self.forced.get(stage) == [] or any(alternatives[0].rivals(choice) for choice in recipe.choices):
                continue
            recipe = recipe.plus(*[c for c in alternatives if (stage, c.code) not in self.forbidden][:1])
        return recipe

    def _reads_text(self, recipe: Recipe) -> bool:
        return bool(self.rows.texts.keys() - recipe.withheld)

    def _needs(self, recipe: Recipe) -> list[list[Choice]]:
        """For each thing that the learner needs done, the techniques that do it, the default first."""

        def any_of(stage: str, *codes: str) -> list[Choice]:
            return [Choice(stage, code) for code in codes]

        family, rows, needs = recipe.learner.technique.family, self.rows, []
        if self._reads_text(recipe):
            needs.append(any_of("text", "tfidf", "counts"))
            if family != "linear" and self.forced.get("text") != []:
                needs.append(any_of("text", "score", "svd"))
        if family != "boosted" and recipe.learner.code != "catboost":
            needs.append(any_of("impute", "median", "mean", "mode", "constant"))
        if family in ("linear", "smooth"):
            needs.append(any_of("scale", "standard", "robust", "minmax", "quantile"))
            if "impute" not in self.forced and not self.obstacle("impute", "missing_category"):
                needs.append(any_of("impute", "missing_category"))
        if rows.categories or any(choice.code in MAKE_CATEGORIES for choice in recipe.chain):
            needs.append(self._encoders(family))
        return needs

    def _encoders(self, family: str) -> list[Choice]:
        one_hot = Choice("encode", "one_hot", {"sparse": True} if family == "linear" else {})
        target, native, ordinal = (Choice("encode", code) for code in ("target", "native", "ordinal"))
        if family == "boosted":
            return [native, target, ordinal, one_hot] if self.rows.outputs > 1 else [target, native, ordinal, one_hot]
        return [target, ordinal, one_hot] if family == "trees" else [one_hot, target]
