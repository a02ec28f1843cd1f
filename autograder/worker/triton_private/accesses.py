"""Pass each of the interpreter's loads, stores and atomics through the checks, and record it."""

import math
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from triton.runtime import interpreter as stock

from autograder.wire.evidence import AccessKind
from autograder.worker.recorder import recorder
from autograder.worker.triton_private import patch
from autograder.worker.triton_private.arithmetic import Handle, to_handle
from autograder.worker.triton_private.progress import progress
from autograder.worker.triton_private.races import Races
from autograder.worker.triton_private.regions import OutOfBoundsError, Region, Regions
from autograder.worker.triton_private.sampling import sampling
from autograder.worker.triton_private.waiting import Programs

# Loading a tensor this small again and again, as with a norm's weight, costs next to nothing.
STAYS_IN_CACHE_BYTES = 1 << 20
_DUMMY = np.zeros(1, np.uint64)
_DUMMY_ADDRESS = np.uint64(_DUMMY.ctypes.data)


@dataclass
class LaunchMemory:
    regions: Regions = field(default_factory=Regions)
    races: Races = field(default_factory=Races)
    current_argument: str = ""
    programs: Programs | None = None

    def end(self) -> None:
        self.programs = None  # It holds the launch's tensors.


_memory = LaunchMemory()


def begin_launch() -> LaunchMemory:
    global _memory
    _memory = LaunchMemory()
    return _memory


def current() -> LaunchMemory:
    return _memory


def install() -> None:
    def checked_load(self: Any, ptrs: Any, mask: Any, other: Any, *rest: Any, **named: Any) -> Any:
        is_volatile = bool(named.get("is_volatile") or (rest and rest[-1] is True))
        real = _check("load", ptrs, mask, syncs=is_volatile, has_other=other is not None)
        if sampling.is_on:
            return _zeros(ptrs)
        fills, dtype = recorder.experiment.fills, ptrs.get_element_ty()
        if fills and dtype.is_floating() and (fill := fills.get(recorder.line() or 0)):
            other = to_handle(np.full(ptrs.data.shape, float(fill)), dtype)
        return _seen(ptrs, load(self, real, mask, other, *rest, **named), is_volatile)

    def checked_store(self: Any, ptrs: Any, value: Any, mask: Any, *rest: Any) -> Any:
        real = _check("store", ptrs, mask, stored=value)
        return None if sampling.is_on else _seen(ptrs, store(self, real, value, mask, *rest), False)

    def checked_atomic(self: Any, op: Any, ptrs: Any, value: Any, mask: Any, *rest: Any) -> Any:
        # A block of floats is data. Anything else may be a lock or a ticket.
        is_data = ptrs.data.size > 1 and ptrs.get_element_ty().is_floating()
        real = _check("atomic", ptrs, mask, syncs=not is_data)
        if sampling.is_on:
            return _zeros(ptrs)
        return _seen(ptrs, atomic(self, op, real, value, mask, *rest), not is_data)

    def checked_swap(self: Any, ptrs: Any, *rest: Any) -> Any:
        real = _check("atomic", ptrs, None, syncs=True)
        return _zeros(ptrs) if sampling.is_on else _seen(ptrs, swap(self, real, *rest), True)

    def to_pointer(self: Any, integers: Any, kind: Any) -> Any:
        _memory.regions.has_raw_pointers = True
        return bitcast(self, integers, kind)

    def to_integer(self: Any, ptrs: Any, kind: Any) -> Any:
        return bitcast(self, Handle(_memory.regions.real(ptrs.data), ptrs.dtype), kind)

    def in_own_range(value: Any) -> Any:
        converted = convert(value)
        if hasattr(value, "data_ptr"):  # A tensor, or what triton.reinterpret made of one.
            tensor = value if isinstance(value, torch.Tensor) else value.base
            converted.handle.data[0] = _memory.regions.add(_memory.current_argument, tensor).first
        return converted

    builder = patch.require(stock, "InterpreterBuilder")
    load = patch.replace(builder, "create_masked_load", checked_load)
    store = patch.replace(builder, "create_masked_store", checked_store)
    atomic = patch.replace(builder, "create_atomic_rmw", checked_atomic)
    swap = patch.replace(builder, "create_atomic_cas", checked_swap)
    bitcast = patch.require(builder, "create_bitcast")
    patch.replace(builder, "create_int_to_ptr", to_pointer)
    patch.replace(builder, "create_ptr_to_int", to_integer)
    convert = patch.replace(stock, "_implicit_cvt", in_own_range)


def _seen(ptrs: Any, result: Any, may_poll: bool) -> Any:
    """Returns `result`, perhaps after other programs have run."""
    if _memory.programs is not None:
        _memory.programs.saw((int(ptrs.data.flat[0]), result.data.tobytes()) if may_poll else None)
    return result


def _zeros(ptrs: Any) -> Any:
    return to_handle(np.zeros(ptrs.data.shape), ptrs.get_element_ty())


def _check(
    kind: AccessKind,
    ptrs: Any,
    mask: Any,
    *,
    syncs: bool = False,
    has_other: bool = True,
    stored: Any = None,
) -> Any:
    """Returns the real pointers."""
    pointers = ptrs.data
    flags = True if mask is None else mask if isinstance(mask, np.ndarray) else mask.data
    lanes = np.broadcast_to(np.asarray(flags, dtype=bool), pointers.shape)
    item = max(ptrs.get_element_ty().primitive_bitwidth // 8, 1)
    addresses = pointers.ravel() if lanes.all() else pointers[lanes]
    sampling.count_access()
    if not addresses.size:
        return ptrs
    low, high = int(addresses.min()), int(addresses.max())
    if syncs:
        progress.synchronise(low)

    regions, races = _memory.regions, _memory.races
    only = regions.at(low)
    is_mixed = only is None or only is not regions.at(high)
    for region, active in regions.split(pointers, lanes) if is_mixed else [(only, lanes)]:
        if is_mixed:
            addresses = pointers[active]
            low, high = int(addresses.min()), int(addresses.max())
        if region is None:
            if not (sampling.is_on or (regions.has_raw_pointers and high < 2**48)):
                raise OutOfBoundsError(f"A {kind} reaches an address far from every tensor.")
        elif sampling.is_on:
            if _has_wrapped(region, low, item):
                region.refuse(kind, pointers, active, item)
            if kind == "load" and len(region.storage) > STAYS_IN_CACHE_BYTES:
                sampling.count_load(addresses.size * item)
            continue
        elif not region.holds(addresses, low, high, item):
            if is_mixed or not recorder.is_importing:
                region.refuse(kind, pointers, active, item)
            # A GPU would not stop a self-test at import for this. The cases will report it.
            inside = region.inside(pointers, item)
            return Handle(np.where(inside, pointers + region.to_real, _DUMMY_ADDRESS), ptrs.dtype)
        else:
            _record(kind, region, addresses, item, addresses.size < pointers.size, has_other)
            if stored is not None:
                new = Handle(np.broadcast_to(stored.data, active.shape)[active], stored.dtype)
                races.store(region, addresses, item, new)
            elif not syncs:
                (races.load if kind == "load" else races.accumulate)(region, addresses, item)
        if syncs:
            races.synchronise(region)
    real = regions.real(pointers) if only is None or is_mixed else pointers + only.to_real
    return Handle(real, ptrs.dtype)


def _has_wrapped(region: Region, address: int, item: int) -> bool:
    """A dry run skips iterations and loads zeros, so only a 32-bit overflow counts against it."""
    meant = address + (item << 32)
    return address < region.low <= meant < region.high and recorder.saw("wrap")


def _record(
    kind: AccessKind,
    region: Region,
    addresses: np.ndarray,
    item: int,
    masks_lanes: bool,
    has_other: bool,
) -> None:
    line, shape = recorder.line(), tuple(region.tensor.shape)
    identity = {"line": line, "kind": kind, "argument": region.name, "shape": shape}
    fields = recorder.access(
        tuple(identity.values()),
        region.tensor,
        lambda: identity | {"item_bytes": item, "masks_lanes": False, "has_other": has_other},
    )
    fields["masks_lanes"] |= masks_lanes
    if not recorder.experiment.trace or item != region.item or not math.prod(shape) or not shape:
        return
    positions = region.positions[region.offsets(addresses, item)]
    fields["pattern"] = zlib.crc32(positions.tobytes(), fields.get("pattern", 0))
