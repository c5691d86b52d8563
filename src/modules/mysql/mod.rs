//! Salt's `mysql` functions and `mysql_*` states, as 3006 has them, through the `mariadb` or `mysql` program.

mod functions;
mod states;
mod system;
