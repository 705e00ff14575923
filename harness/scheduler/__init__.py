"""Decides which thread or task of a run goes on, and when, in virtual time.

- `scheduler` lets one `managed_thread` run at a time. It asks a `policy` which one goes next, and advances the `clock`
  when none can go on. The `calendar` follows the clock.
- The `*_hooks` modules patch Python's ways of waiting, so that they go through the scheduler.
  `library_hooks` does so for the libraries that the process has imported, and `alarms` for `signal.alarm`.
- `older_threads` orders the work of threads that began before the run. `thread_states` and `thread_stacks` say what
  such a thread is doing.
- `repeatable_sets` takes memory addresses out of the order of tasks, and `redirection` hooks built-in functions.
- `pauses` is how the harness's own requests and tools wait.
- `watchdog` and `unwinding` end an agent that hangs. `ticker` has the watchdog's thread.
- `seeding` makes random numbers repeat, and `real` has the clock and the locks that no hook touches.
"""
