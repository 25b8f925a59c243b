/* Hears from the kernel of devices, links, addresses and routes that change. */
#pragma once

int netwatch_open(void);
