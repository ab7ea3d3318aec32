PROVIDE(TIMER0 = DefaultHandler);
