"""What runners, and modules, use to call functions."""

from typing import Any, Dict, Iterable, Optional

from natron import data, loader


class Caller:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.opts = data.opts

    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        return loader.functions("modules")[fun](*args, **kwargs)

    function = cmd


class LocalClient:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.opts = data.opts

    def __enter__(self) -> "LocalClient":
        return self

    def __exit__(self, *details: Any) -> None:
        """There is no connection to close."""

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Iterable[Any] = (),
        timeout: Optional[float] = None,
        tgt_type: str = "glob",
        kwarg: Optional[Dict[str, Any]] = None,
        **others: Any,
    ) -> Any:
        execute = loader.built_in("runners", "salt.execute")
        return execute(tgt, fun, arg=arg, timeout=timeout, tgt_type=tgt_type, kwarg=kwarg, **others)


get_local_client = LocalClient
