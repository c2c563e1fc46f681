"""`wake`: how quickly a waiter sees a signal, and what its waiting costs."""
