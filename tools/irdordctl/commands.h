/* Each command returns the program's exit status. */
#pragma once

#include "args.h"

typedef int command_fn(const struct args *args);

command_fn command_serve;
command_fn command_ping;
command_fn command_status;
command_fn command_devices;
command_fn command_connections;
command_fn command_listeners;
command_fn command_rejects;
command_fn command_monitor;
command_fn command_metrics;
command_fn command_reload;
command_fn command_check;
command_fn command_explain;
command_fn command_plan;
