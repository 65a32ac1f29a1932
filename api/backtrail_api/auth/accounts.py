"""User accounts: local ones with a password, and those from an OIDC provider."""

import secrets
import threading
from functools import cache
from typing import cast

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select

from backtrail_api.auth.policy import Caller
from backtrail_api.auth.schemas import AccountChange, AccountView, NewAccount, Role
from backtrail_api.auth.tokens import ADMIN
from backtrail_api.database import Database
from backtrail_api.database.tables import Account, BrowserSession
from backtrail_api.fields import storable, time_or_none
from backtrail_graph.errors import ConflictError, NoMatchError
from backtrail_graph.model.times import format_time

_ARGON2 = PasswordHasher()
_HASHING = threading.Semaphore(2)  # each hash takes 64 MiB


def create(database: Database, new: NewAccount) -> AccountView:
    if new.name.lower() == ADMIN.name:
        raise ConflictError("the name admin stands for the server's own token in the audit trail; choose another")
    account = Account(name=new.name.lower(), role=new.role, password_hash=_hash(new.password))
    with database.writing("accounts") as session:
        if session.get(Account, account.name):
            raise ConflictError(f"there is already an account called {account.name}")
        session.add(account)
    return _view(account)


def change(database: Database, name: str, wanted: AccountChange) -> AccountView:
    """Applies a change to an account. A new password, or disabling it, ends its sessions."""
    password_hash = _hash(wanted.password) if wanted.password else None
    with database.writing("accounts") as session:
        account = session.get(Account, name.lower())
        if not account:
            raise NoMatchError(f"there is no account called {name!r}")
        if account.subject and (wanted.role or wanted.password):
            raise ConflictError(f"the role and password of {account.name} are managed at the OIDC provider")
        account.role = wanted.role or account.role
        account.password_hash = password_hash or account.password_hash
        account.disabled = account.disabled if wanted.disabled is None else wanted.disabled
        if password_hash or account.disabled:
            session.execute(delete(BrowserSession).filter_by(account=account.name))
    return _view(account)


def describe_change(account: AccountView, wanted: AccountChange) -> str:
    """Returns the audit trail's description of a change to an account."""
    password = ", with a new password" if wanted.password else ""
    return f"{account.name} is {'disabled' if account.disabled else account.role}{password}"


def listing(database: Database) -> list[AccountView]:
    with database.reading() as session:
        return [_view(account) for account in session.scalars(select(Account).order_by(Account.name))]


def authenticate(database: Database, name: str, password: str) -> Caller | None:
    """Returns the caller for a name and password, or None if they are wrong or the account is disabled."""
    with database.reading() as session:
        account = session.get(Account, name.strip().lower())
    try:
        # An unknown name is verified too, so that timing does not reveal which accounts exist.
        with _HASHING:
            _ARGON2.verify((account and account.password_hash) or _dummy_hash(), storable(password))
    except VerificationError:
        return None
    return caller_of(account)


def authenticate_oidc(database: Database, subject: str, name: str, role: Role) -> Caller | None:
    """Returns the caller for an OIDC subject, creating its account at the first sign-in.

    Only the subject identifies the account, so a user who picks another's name at the provider gains nothing.
    """
    name = name.lower().replace(":", "_")[:100]
    with database.writing("accounts") as session:
        account = session.scalar(select(Account).filter_by(subject=subject))
        if not account:
            taken = name == ADMIN.name or session.get(Account, name) is not None
            account = Account(name=f"{name}-{secrets.token_hex(3)}" if taken else name, subject=subject)
            session.add(account)
        account.role = role
    return caller_of(account)


def caller_of(account: Account | None) -> Caller | None:
    if not account or account.disabled:
        return None
    return Caller(account.name, cast(Role, account.role), account.name, has_password=not account.subject)


def _hash(password: str) -> str:
    with _HASHING:
        return _ARGON2.hash(storable(password))


@cache
def _dummy_hash() -> str:
    """Returns a hash to verify against when the account does not exist."""
    return _ARGON2.hash(secrets.token_hex())


def _view(account: Account) -> AccountView:
    return AccountView(
        name=account.name,
        role=cast(Role, account.role),
        source="oidc" if account.subject else "local",
        disabled=account.disabled,
        created=format_time(account.created),
        last_sign_in=time_or_none(account.last_sign_in),
    )
