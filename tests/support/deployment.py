"""Definitions in a Dagster instance of this process, with the sensor ticked by hand."""

import dagster as dg

_QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


class Deployment:
    def __init__(self, definitions, instance=None):
        self.definitions, self.instance, self.cursor = definitions, instance or dg.DagsterInstance.ephemeral(), None

    def tick(self):
        """The run that the sensor requests, or why it starts none. Like the daemon, it drops a failed tick's cursor."""
        about = {"definitions": self.definitions, "resources": self.definitions.resources}
        with dg.build_sensor_context(self.instance, self.cursor, **about) as context:
            tick = self.definitions.sensors[0].evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests[0] if tick.run_requests else tick.skip_message

    def settled_tick(self):
        """The tick after the one in which the sensor sees a change."""
        assert isinstance(self.tick(), str)
        return self.tick()

    def run(self, keys):
        """These assets, with their checks."""
        keys = [dg.AssetKey.from_user_string(key) if isinstance(key, str) else key for key in keys]
        job = self.definitions.resolve_implicit_global_asset_job_def()
        return job.execute_in_process(_QUIET, self.instance, asset_selection=keys, raise_on_error=False)


def requested(request):
    return {key.to_user_string() for key in request.asset_selection}


def checks(run):
    """Each check's result by its asset and name: `passed`, or the severity."""
    return {
        (check.asset_key.to_user_string(), check.check_name): "passed" if check.passed else check.severity.value
        for check in run.get_asset_check_evaluations()
    }


def metadata(run, key):
    [made] = [e for e in run.get_asset_materialization_events() if e.asset_key.to_user_string() == key]
    return {name: value.value for name, value in made.materialization.metadata.items()}
