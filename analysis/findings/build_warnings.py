"""Differences between the sides that spoil a comparison."""

from collections.abc import Iterator

from runner.analysis.findings.builds import differences
from runner.analysis.findings.subject import is_bystander, subject_of
from runner.analysis.runs.manifest import Manifest


def _is_same_build(manifest: Manifest) -> bool:
    """Equal versions may hold other code, which shows only in packages that were imported."""
    ref, new = manifest.ref, manifest.new
    if differences(ref, new) or ref.installed != new.installed:
        return False
    was_imported = {*ref.requested, *new.requested} <= ref.build.packages.keys()
    return ref.interpreter == new.interpreter or (was_imported and not manifest.options.command)


def build_warnings(manifest: Manifest) -> Iterator[str]:
    ref, new = manifest.ref.build, manifest.new.build
    if _is_same_build(manifest) and not manifest.options.test_variance:
        name, version, _ = subject_of(manifest)
        yield f"both sides are the same build ({name} {version}), so any change is noise"
    if is_bystander(manifest) and manifest.new.requested and not manifest.options.setup:
        yield (
            f"these cases call {ref.library}, and not {subject_of(manifest)[0]}; "
            "to time that, give --setup and --stmt"
        )
    if ref.debug != new.debug:
        yield (
            f"only {'ref' if ref.debug else 'new'} is a debug build, which can make it many "
            "times slower; rebuild it with the other side's flags"
        )
    if ref.blas != new.blas:
        yield (
            f"the sides use another BLAS ({ref.blas or 'none'} and {new.blas or 'none'}), "
            "which changes matrix products by itself"
        )
    if ref.python.split(".")[:2] != new.python.split(".")[:2]:
        yield (
            f"the sides run another Python ({ref.python} and {new.python}), "
            "which changes the time of short calls by itself"
        )
