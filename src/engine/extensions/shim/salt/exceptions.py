from typing import Any

from salt.output import nested


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        self.error, self.info = message, info
        self.strerror_without_changes = str(message)
        more = f"{str(message).rstrip('.')}. Additional info follows:\n\n{nested.output(info)}"
        super().__init__(more if info else message)


class SaltInvocationError(SaltException, TypeError):
    pass


class SaltRenderError(SaltException):
    def __init__(self, message: Any = "", *details: Any, **more: Any) -> None:
        super().__init__(message)


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class InvalidConfigError(CommandExecutionError):
    pass


class SaltCloudException(SaltException):
    pass


class SaltCloudConfigError(SaltCloudException):
    pass


class CommandNotFoundError(SaltException):
    pass


# These differ only in their names.
globals().update(
    (name, type(name, (SaltException,), {}))
    for name in [
        "AuthenticationError",
        "AuthorizationError",
        "CodePageError",
        "FileLockError",
        "FileserverConfigError",
        "InvalidEntityError",
        "InvalidKeyError",
        "LoaderError",
        "MinionError",
        "NotImplemented",
        "PkgParseError",
        "SaltCacheError",
        "SaltClientError",
        "SaltClientTimeout",
        "SaltCloudExecutionFailure",
        "SaltCloudExecutionTimeout",
        "SaltCloudNotFound",
        "SaltCloudSystemExit",
        "SaltConfigurationError",
        "SaltDaemonNotRunning",
        "SaltDeserializationError",
        "SaltMasterError",
        "SaltNoMinionsFound",
        "SaltReqTimeoutError",
        "SaltRunnerError",
        "SaltWheelError",
        "TemplateError",
        "TimedProcTimeoutError",
        "TimeoutError",
        "UnsupportedAlgorithm",
    ]
)
