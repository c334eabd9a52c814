from evalapp.jobs.worker import work_off

__all__ = ["work_off"]
