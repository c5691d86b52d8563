import grp
import os
import pwd
from typing import Optional


def get_user() -> str:
    return pwd.getpwuid(os.geteuid()).pw_name


def get_uid(user: Optional[str] = None) -> Optional[int]:
    try:
        return os.geteuid() if user is None else pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


def get_gid(group: Optional[str] = None) -> Optional[int]:
    try:
        return os.getegid() if group is None else grp.getgrnam(group).gr_gid
    except KeyError:
        return None
