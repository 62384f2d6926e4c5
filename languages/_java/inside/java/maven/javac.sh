#!/bin/sh
# Maven starts this in javac's place. It hands its arguments to the driver, which does the compiling.
case "$1" in -version | --version) exec "$JAVA_HOME/bin/javac" "$1" ;; esac
printf '%s\0' "$PWD" "$@" > "$FIXMINE_JAVAC/arguments"
echo > "$FIXMINE_JAVAC/requests"
read -r status < "$FIXMINE_JAVAC/answers"
[ "$status" = 0 ] || echo "error: the source does not compile" >&2
exit "$status"
