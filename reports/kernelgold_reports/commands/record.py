"""`kernelgold record`."""

from argparse import Namespace

from ..errors import InputError
from ..formatting import format_count, sanitize_line
from ..history.database import open_transaction, vacuum_database
from ..history.prune import prune_runs
from ..history.record import insert_file, is_recorded
from ..history.result_file import Overrides, parse_time, read_result_file
from ..history.run_groups import RunGroups


def run_command(arguments: Namespace) -> int:
    should_prune = arguments.keep or arguments.keep_since
    if not (arguments.files or should_prune):
        raise InputError("record", "missing argument FILE, such as kernelgold-out/results.json")
    min_time = arguments.keep_since and parse_time(arguments.keep_since, "--keep-since")
    overrides = Overrides(arguments.commit, arguments.time, arguments.machine, arguments.branch)
    lines = []
    with open_transaction(arguments.history, write=True) as database:
        machines = {name for (name,) in database.execute("SELECT DISTINCT machine FROM runs")}
        # Each file is read twice, so that a year of files need not fit in memory at once.
        files = (read_result_file(path, overrides) for path in arguments.files)
        new_files = (file for file in files if not is_recorded(database, file))
        run_groups = RunGroups(database, new_files if arguments.files[1:] else ())
        for path in arguments.files:
            file = read_result_file(path, overrides)
            if is_recorded(database, file):
                lines.append(f"Already recorded: {path}")
            else:
                insert_file(database, file, run_groups.assign_group(file))
                lines.append(f"Recorded {format_count(len(file.entries), 'result')} from {path}")
            if machines and (machine := file.context.machine.name) not in machines:
                machines.add(machine)
                lines.append(f"New machine {machine}: its trends start here (see --machine)")
        pruned_count = should_prune and prune_runs(database, arguments.keep, min_time or None)
    # Later runs reuse the pages of a few pruned runs, so a nightly job need not rewrite the file.
    if pruned_count and pruned_count > len(arguments.files):
        vacuum_database(arguments.history)
    if should_prune:
        lines.append(f"Pruned {format_count(pruned_count, 'run')}")
    print("\n".join(map(sanitize_line, lines)))
    return 0
