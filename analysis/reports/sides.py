"""Lines on the two sides, and on the host that ran them."""

from packaging.utils import canonicalize_name

from runner.analysis.findings.builds import differences, package_differences
from runner.analysis.findings.subject import subject_of
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.manifest import Manifest, Side
from runner.analysis.text import units

_MOST_DIFFERENCES, _MOST_IMPORTS, _MOST_PACKAGES = 6, 2, 12
_LONGEST_VALUE = 60


def side_line(manifest: Manifest, which: str) -> str:
    """`which` is ref or new."""
    side: Side = getattr(manifest, which)
    build, (subject, before, after) = side.build, subject_of(manifest)
    parts = []
    if side.project:
        parts.append(f"{side.project} {side.provenance}")
    elif subject != build.library and (version := after if which == "new" else before):
        parts.append(f"{subject} {version}")
    is_told = parts == [f"{subject} {build.version}"]  # As scikit-learn is sklearn.
    if build.library != "python" and not is_told:
        commit = f" ({build.commit[:10]})" if build.commit else ""
        parts.append(f"{build.library} {build.version}{commit}")
    return f"{side.environment}: {', '.join([*parts, f'Python {build.python}'])}"


def other_packages(manifest: Manifest) -> list[str]:
    """A line on the packages that differ beside the subject."""
    subject = canonicalize_name(manifest.new.project or subject_of(manifest)[0])
    told = [
        f"{name} {ref or 'absent'} -> {new or 'absent'}"
        for name, (ref, new) in package_differences(manifest).items()
        if name != subject
    ]
    if len(told) > _MOST_PACKAGES:
        told[_MOST_PACKAGES:] = [f"{len(told) - _MOST_PACKAGES} more in the JSON report"]
    return [f"other packages differ: {', '.join(told)}"] if told else []


def import_lines(manifest: Manifest) -> list[str]:
    """Where each side took the project's code from, or a command any code that differs."""
    ref, new = manifest.ref.build.packages, manifest.new.build.packages
    names = list(dict.fromkeys(manifest.new.modules + manifest.ref.modules))
    if not names and manifest.options.command:
        names = [name for name in new if name in ref and ref[name].digest != new[name].digest]
    return [
        f"{which} imported {name} from {packages[name].paths[0]}"
        for name in [name for name in names if name in ref | new][:_MOST_IMPORTS]
        for which, packages in (("ref", ref), ("new", new))
        if name in packages
    ]


def run_line(summary: Summary) -> str:
    host, end, options = summary.manifest.host, summary.run.end, summary.manifest.options
    gpus = "".join(f", {host.gpus.count(name)} x {name}" for name in dict.fromkeys(host.gpus))
    threshold = f"threshold {units.percent(summary.threshold)}"
    if summary.account:
        case, pairs = summary.account.step.case, units.plural(summary.account.step.pairs, "pair")
        where = "on the GPU" if case.device == "cuda" else units.plural(case.threads, "thread")
        parts = [where, f"{pairs} of processes", threshold]
    else:
        parts = [units.plural(len(summary.results), "case")]
        if summary.timed and options.cache and summary.of_time and not options.command:
            parts.append(f"{options.cache} caches")
        parts += ["compiled"] * options.compile
        parts += [threshold if summary.timed else "outputs only", f"seed {options.seed}"]
    took = f", {units.duration(end.seconds)}" if end else ""
    return f"{host.cpu}{gpus}; {', '.join(parts)}{took}"


def further_differences(manifest: Manifest) -> str:
    """The short ones that no other line shows."""
    library = manifest.ref.build.library
    found = differences(manifest.ref, manifest.new)
    shown = {library, "commit", "Python", "statement", "COMMIT_SHA", "TORCH_VERSION"}
    shown |= {f"package {name}" for name in (*package_differences(manifest), *shown & found.keys())}
    found = {name: values for name, values in found.items() if name not in shown}
    brief = [
        f"{name}: {ref or 'none'} -> {new or 'none'}"
        for name, (ref, new) in found.items()
        if max(len(ref), len(new)) <= _LONGEST_VALUE
    ][:_MOST_DIFFERENCES]
    if left := len(found) - len(brief):
        brief.append(f"{left} more in the HTML report")
    return "; ".join(brief)
