"""Rollback of an estimator whose fit fails."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def restore_on_error(method: Method) -> Method:
    """Restore the estimator's attributes if `method` raises or is interrupted.

    The snapshot is shallow: `method` may replace attributes, but must not modify them in place.
    """

    @wraps(method)
    def call_method(estimator: object, /, *args: Any, **kwargs: Any) -> Any:
        attributes = dict(vars(estimator))
        try:
            return method(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = attributes
            raise

    return cast(Method, call_method)
