"""Warnings of a failing component, from 10-minute SCADA data."""
