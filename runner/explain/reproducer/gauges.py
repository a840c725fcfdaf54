"""The lines with which a script measures memory or an import, starts with empty caches, or waits
for the work that a call has left."""

from collections.abc import Callable

from runner.analysis.findings.leaks import marks
from runner.analysis.runs.metrics import BY
from runner.explain.reproducer.claim import Claim
from runner.sides.launch import COLD_CACHE_VARIABLES
from runner.worker.gauges.retention import NATIVE, PAGES, PYTHON

# Gives the name under which the script may use a module, or a variable of its own.
Namer = Callable[[str], str]


_FINISH = '''\
def {name}(value):
    """Waits for the work that a call has left to its result, an event loop or other threads."""
    import asyncio, collections.abc as abc, concurrent.futures as futures, sys, threading, time

    async def awaited(value):
        value = await value if isinstance(value, abc.Awaitable) else [item async for item in value]
        await asyncio.gather(*asyncio.all_tasks() - {{asyncio.current_task()}})
        return value

    def settled(value):
        if isinstance(value, (abc.Awaitable, abc.AsyncIterator)):
            loop = value.get_loop() if asyncio.isfuture(value) else {loop}
            return loop.run_until_complete(awaited(value))
        if isinstance(value, futures.Future):
            return value.result()
        if isinstance(value, (list, tuple, abc.Iterator)):
            return [settled(item) for item in value]
        if isinstance(value, dict):
            return {{key: settled(item) for key, item in value.items()}}
        return value.block_until_ready() if hasattr(value, "block_until_ready") else value

    value, idle = settled(value), ("_worker", "wait", "select", "{name}")
    while threading.active_count() > 1:
        time.sleep(1e-6)
        frames = sys._current_frames().values()
        if all(frame.f_code.co_name in idle for frame in frames):
            break
    return value'''


def finishing(module: Namer, free: Namer) -> list[str]:
    """Defines `finish`. It comes before the set-up, which may look for the event loop."""
    asyncio, loop = module("asyncio"), free("event_loop")
    return [
        _FINISH.format(name=free("finish"), loop=loop),
        "",
        f"{asyncio}.set_event_loop({loop} := {asyncio}.new_event_loop())",
    ]


def in_several_processes(module: Namer, free: Namer) -> list[str]:
    """Before the library is imported. The time is the last word but three of what is printed."""
    system, lines, variables = module("sys"), free("printed"), f"{module('os')}.environ"
    run = f"{module('subprocess')}.check_output([{system}.executable, *{system}.argv], text=True)"
    return [
        "# The time differs between processes, so this prints the median of five.",
        f'if "ONE_OF_FIVE" not in {variables}:',
        f'    {variables}["ONE_OF_FIVE"] = "1"',
        f"    {lines} = [{run} for _ in range(5)]",
        f"    {lines}.sort(key=lambda line: float(line.split()[-4]))",
        f'    print({lines}[2], end="", flush=True)',
        f"    {system}.exit()",
    ]


def peak_lines(claim: Claim, call: str, module: Namer) -> list[str]:
    """They leave the bytes in `peak`, by the gauge that the run used."""
    if claim.case.device == "cuda":
        return [
            "torch.cuda.reset_peak_memory_stats()",
            "before = torch.cuda.memory_allocated()",
            call,
            "peak = torch.cuda.max_memory_allocated() - before",
        ]
    if claim.result.by_pages:
        status = 'open("/proc/self/status").read()'
        highest = f'1024 * int({status}.split("VmHWM:")[1].split()[0])'
        return [
            "# The call takes memory straight from malloc, so this counts Linux's pages.",
            f"{module('ctypes')}.CDLL(None).malloc_trim(0)",
            'with open("/proc/self/clear_refs", "w") as marks:',
            '    marks.write("5")',
            f"before = {highest}",
            call,
            f"peak = {highest} - before",
        ]
    if claim.library == "torch":
        return [
            "with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as trace:",
            f"    {call}",
            'sizes = [e.nbytes() for e in trace.kineto_results.events() if e.name() == "[memory]"]',
            f"peak = sorted({module('itertools')}.accumulate([0, *sizes]))[-1]",
        ]
    traced = module("tracemalloc")
    return [f"{traced}.start()", call, f"peak = {traced}.get_traced_memory()[1]"]


def kernel_lines(prepare: str, call: str, module: Namer) -> list[str]:
    """They leave the microseconds of the call's kernels in `us`."""
    return [
        "start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))",
        "times = []",
        "for _ in range(25):",
        f"    {prepare}()",
        "    torch.cuda._sleep(2_000_000)  # Holds the stream, so that launching is not timed.",
        "    start.record()",
        f"    {call}()",
        "    end.record()",
        "    torch.cuda.synchronize()",
        "    times.append(1000 * start.elapsed_time(end))",
        f"us = {module('statistics')}.median(times)",
    ]


def in_use_lines(claim: Claim, name: str, module: Namer) -> list[str]:
    """They define a function that gives the bytes in use, by the gauge that the run used."""
    [gauge, *_], before = [*marks(claim.result, BY), PYTHON], []
    if gauge == PYTHON:
        before = [f"{module('tracemalloc')}.start()"]
        reading = f"{module('tracemalloc')}.get_traced_memory()[0]"
    elif gauge == NATIVE:
        ctypes = module("ctypes")
        before = [
            f"class MallocInfo({ctypes}.Structure):  # That of glibc.",
            f'    _fields_ = [("counts", {ctypes}.c_uint * 10)]',
            "",
            f"mallinfo = {ctypes}.CDLL(None).mallinfo",
            "mallinfo.restype = MallocInfo",
        ]
        reading = "mallinfo().counts[4] + mallinfo().counts[7]"
    elif gauge == PAGES:
        reading = f'{module("mmap")}.PAGESIZE * int(open("/proc/self/statm").read().split()[1])'
    else:
        reading = "torch.cuda.memory_allocated()"
    return [*before, "", f"def {name}():", f"    {module('gc')}.collect()", f"    return {reading}"]


def import_lines(claim: Claim) -> list[str]:
    code = f"t = time.perf_counter(); {claim.case.stmt}; print(time.perf_counter() - t)"
    return [
        "import subprocess",
        "import sys",
        "",
        f'code = "import time; {code}"',
        'printed = [subprocess.check_output([sys.executable, "-c", code]) for _ in range(3)]',
        'print(f"this side: {min(float(own.split()[-1]) for own in printed):.4f} s to import it")',
    ]


def empty_caches(module: Namer, free: Namer) -> list[str]:
    """Before the library is imported. Inductor also keeps files in the temporary folder."""
    folder, variables = free("caches"), f"{module('os')}.environ"
    return [
        f"{folder} = {module('tempfile')}.TemporaryDirectory()  # Compilers start from nothing.",
        f"{module('tempfile')}.tempdir = {folder}.name",
        *(f'{variables}["{name}"] = {folder}.name' for name in COLD_CACHE_VARIABLES),
    ]
