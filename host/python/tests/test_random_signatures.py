"""A launch runs if and only if its arguments match. The signatures and the arguments are random."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import inbounds

pytestmark = pytest.mark.compiles
DTYPES = {"u8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64"}
DTYPES |= {"f32": "float32", "f64": "float64"}
JUNK = [None, "1", object(), {1: 2}, 1j, b"1234", print]


@dataclass
class Parameter:
    """A kernel adds its value, or its last element, to a sum."""

    form: str
    element: str
    rank: int

    def declared(self):
        forms = {"value": self.element, "RaggedInput": f"RaggedInput<{self.element}>"}
        return forms.get(self.form, f"{self.form}<{self.element}, {self.rank}>")

    def term(self, name):
        last = f"{name}.shape().map(|length| length - 1)"
        return {
            "value": name,
            "Input": f"{name}.read({last})",
            "InOut": f"{name}.read(thread, {last})",
            "Output": f"{{ {name}.write(thread, {last}, 0 as _); 0 }}",
            "RaggedInput": f"{name}.at(1).read(0)",
        }[self.form]

    def array(self, rng, convert, value, element=None, rank=None):
        rank = (self.rank if self.form != "RaggedInput" else 1) if rank is None else rank
        whole = np.full(
            [rng.randint(1, 4) for _ in range(rank)], value, DTYPES[element or self.element]
        )
        steps = [slice(None, None, rng.randint(1, 2)) for _ in range(rank)]
        return convert(whole.transpose(rng.sample(range(rank), rank)))[(*steps, ...)]

    def right(self, rng, convert, value):
        if self.form == "RaggedInput":
            return [self.array(rng, convert, 0), self.array(rng, convert, value)]
        return value if self.form == "value" else self.array(rng, convert, value)

    def wrong(self, rng, convert):
        if self.form == "value":
            is_float = self.element.startswith("f")
            limits = (np.finfo if is_float else np.iinfo)(DTYPES[self.element])
            outside = [10**400] if is_float else [int(limits.min) - 1, int(limits.max) + 1, 0.5]
            return rng.choice([*JUNK, *outside, True, [1], self.array(rng, convert, 1)])
        rank = 1 if self.form == "RaggedInput" else self.rank
        arrays = [
            self.array(rng, convert, 1, element=rng.choice([*sorted({*DTYPES} - {self.element})])),
            self.array(rng, convert, 1, rank=rng.choice([rank - 1, rank + 1])),
            rng.choice([*JUNK, 1, [[1.0]]]),
        ]
        good = self.array(rng, convert, 1)
        if self.form == "RaggedInput":
            return rng.choice([good, *([good, bad] for bad in arrays)])
        if self.form != "Input":
            repeat = np.broadcast_to if isinstance(good, np.ndarray) else torch.broadcast_to
            arrays.append(repeat(good[:1], (2, *good.shape[1:])))
        return rng.choice(arrays)


def random_parameter(rng):
    form = rng.choice(["value", "value", "Input", "Input", "Output", "InOut", "RaggedInput"])
    return Parameter(form, rng.choice([*DTYPES]), rng.randint(1, 4))


def source_of(signatures):
    for number, signature in enumerate(signatures):
        declared = "".join(f"p{i}: {each.declared()}, " for i, each in enumerate(signature))
        terms = "".join(f" + ({each.term(f'p{i}')}) as f64" for i, each in enumerate(signature))
        yield f"""
            #[kernel]
            pub fn k{number}(block: &mut Block<1>, {declared}sum: Output<f64, 1>) {{
                block.phase(|thread| sum.write(thread, 0, 1.0{terms}));
            }}"""


def test_random_arguments_at_random_signatures(tmp_path):
    rng = random.Random(16)
    signatures = [[random_parameter(rng) for _ in range(rng.randint(1, 11))] for _ in range(24)]
    (tmp_path / "random.rs").write_text("".join(source_of(signatures)))
    kernels = inbounds.load(tmp_path / "random.rs")
    for _ in range(4000):
        number, convert = rng.randrange(len(signatures)), rng.choice([np.asarray, torch.from_numpy])
        signature, total = signatures[number], convert(np.zeros(1))
        values = [rng.randint(1, 100) for _ in signature]
        given = [each.right(rng, convert, v) for each, v in zip(signature, values, strict=True)]
        victims = rng.sample(range(len(given)), min(len(given), rng.choice([0, 1, 1, 1, 2])))
        for i in victims:
            given[i] = signature[i].wrong(rng, convert)
        by_position = rng.randint(0, len(given))
        keywords = {f"p{i}": given[i] for i in range(by_position, len(given))}
        launch = kernels[f"k{number}"][1]
        if victims:
            with pytest.raises(
                (TypeError, ValueError), match="|".join(rf"`p{i}\b" for i in victims)
            ):
                launch(*given[:by_position], **keywords, sum=total)
            assert total[0] == 0
        else:
            launch(*given[:by_position], **keywords, sum=total)
            read = [v for each, v in zip(signature, values, strict=True) if each.form != "Output"]
            assert total[0] == 1 + sum(read)
