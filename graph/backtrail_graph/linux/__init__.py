"""What files and programs are for, by the conventions of Linux. The record can overrule each convention."""
