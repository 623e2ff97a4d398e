"""From a Problem to a Plan, and from a Plan to launches. Nothing here touches a device."""
